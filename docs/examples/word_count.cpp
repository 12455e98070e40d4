// Prints the 20 commonest words in the regular files below a directory.
// A word is a longest run of ASCII letters, digits and underscores. Symbolic links are not followed.
//
// One pausing task feeds batches of files to a channel. Supervised workers take them and count on the pool.
// A worker that crashes hands back what it had not counted, so the answer stays the same.

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>

#include <weft/weft.hpp>

#include "command_line.hpp"

namespace {

namespace fs = std::filesystem;
using namespace std::literals;

constexpr std::size_t words_shown = 20;
constexpr std::size_t shards = 64;
constexpr std::size_t files_per_batch = 64;
constexpr std::size_t bytes_per_read = 1 << 20;
constexpr std::size_t bytes_per_fork = 64 << 10;

struct file_job {
  std::string path;
  bool crash_first;
};
using batch = std::vector<file_job>;

using word_table = boost::unordered_flat_map<std::string_view, std::uint64_t, std::hash<std::string_view>>;
using ranking = std::vector<std::pair<std::string_view, std::uint64_t>>;

/// One thread's counts. A word has the same shard in every tally, so the shards can be added up in parallel.
struct tally {
  std::pmr::monotonic_buffer_resource spellings;
  std::array<word_table, shards> tables;

  void add(std::string_view word) {
    word_table& table = tables[(word.size() + word.back()) % shards];
    if (const auto known = table.find(word); known != table.end()) {
      ++known->second;
    } else {
      char* const copy = static_cast<char*>(spellings.allocate(word.size(), 1));
      table.emplace(std::string_view(copy, word.copy(copy, word.size())), 1);
    }
  }
};

/// What the workers share. It belongs to none of them, so it outlives their crashes.
struct workshop {
  weft::channel<batch> fresh{16};
  weft::channel<batch> handed_back{weft::unlimited};
  weft::scratch<std::string> buffers;
  weft::scratch<tally> tallies;
  weft::shared<std::uint64_t> bytes_counted;
  weft::clock::time_point opened = weft::clock::now();
};

constexpr auto word_bytes = [] {
  std::array<bool, 256> member{};
  for (const unsigned char c : "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"sv) member[c] = true;
  return member;
}();
constexpr auto in_word = [](unsigned char c) { return word_bytes[c]; };

void count_text(std::string_view text, const workshop& shop) {
  if (text.size() > bytes_per_fork) {  // Halving between two words lets idle threads help with a large file.
    const auto gap = std::find_if_not(text.begin() + text.size() / 2, text.end(), in_word);
    if (gap != text.end()) {
      weft::join([&] { count_text({text.begin(), gap}, shop); }, [&] { count_text({gap, text.end()}, shop); });
      return;
    }
  }
  const auto counts = shop.tallies.take();
  for (auto end = text.begin();;) {
    const auto begin = std::find_if(end, text.end(), in_word);
    if (begin == text.end()) return;
    end = std::find_if_not(begin, text.end(), in_word);
    counts->add({begin, end});
  }
}

void count_file(const std::string& path, const workshop& shop) {
  const auto buffer = shop.buffers.take();
  std::ifstream file(path, std::ios::binary);
  for (std::size_t kept = 0; file;) {  // The buffer starts with `kept` bytes of a word that the last read cut short.
    buffer->resize(std::max({buffer->size(), bytes_per_read, 2 * kept}));
    file.read(buffer->data() + kept, static_cast<std::streamsize>(buffer->size() - kept));
    if (file.bad()) break;
    const std::string_view text(buffer->data(), kept + file.gcount());
    kept = file ? std::find_if_not(text.rbegin(), text.rend(), in_word) - text.rbegin() : 0;
    count_text(text.substr(0, text.size() - kept), shop);
    std::memmove(buffer->data(), text.data() + text.size() - kept, kept);
    shop.bytes_counted.write([&](std::uint64_t& bytes) { bytes += file.gcount(); });
  }
  if (!file.eof()) throw std::system_error(errno, std::generic_category(), "cannot read " + path);
}

void run_worker(weft::fiber& f, const std::shared_ptr<const workshop>& shop) {
  for (;;) {
    std::optional<batch> files = shop->handed_back.try_recv();
    if (!files) files = shop->fresh.recv(f);
    if (!files) return;
    const auto hand_back = weft::finally([&] {
      if (!files->empty()) shop->handed_back.send(f, std::move(*files));
    });
    weft::compute(f, [&] {
      for (; !files->empty(); files->pop_back()) {
        if (std::exchange(files->back().crash_first, false)) weft::panic("crashing on purpose");
        count_file(files->back().path, *shop);
      }
    });
  }
}

/// A panic comes between two files and is safe to get over. Anything else may have left a file half counted.
weft::next restart_after_panic(const weft::failures& history) {
  return history.last.cause_as<weft::panicked>() != nullptr ? weft::next::immediate() : weft::next::escalate();
}

/// Sends the regular files below `directory`, with every Nth marked for a crash.
void feed_files(weft::fiber& f, const fs::path& directory, int crash_every, const weft::channel<batch>& out) {
  batch files;
  std::uint64_t found = 0;
  // A recursive_directory_iterator would not name the folder that it cannot open.
  for (std::vector folders{directory}; !folders.empty();) {
    const fs::directory_iterator entries(folders.back());
    folders.pop_back();
    for (const fs::directory_entry& entry : entries) {
      if (entry.is_symlink()) continue;
      if (entry.is_directory()) folders.push_back(entry.path());
      if (entry.is_regular_file()) files.push_back({entry.path(), crash_every != 0 && ++found % crash_every == 0});
      if (files.size() == files_per_batch) out.send(f, std::exchange(files, {}));
    }
  }
  out.send(f, std::move(files));
  out.close();
}

ranking best_of(const auto& counts) {
  ranking top(std::min(words_shown, counts.size()));
  std::partial_sort_copy(counts.begin(), counts.end(), top.begin(), top.end(), [](const auto& a, const auto& b) {
    return a.second != b.second ? a.second > b.second : a.first < b.first;
  });
  return top;
}

void print_commonest(weft::scratch<tally>& tallies) {
  std::vector<tally*> parts;
  tallies.for_each([&](tally& part) { parts.push_back(&part); });
  const auto rank_shard = [&](std::size_t shard) {
    word_table total;
    for (tally* const part : parts) {
      word_table table = std::move(part->tables[shard]);
      if (table.size() > total.size()) table.swap(total);
      for (const auto& [word, count] : table) total[word] += count;
    }
    return best_of(total);
  };
  const ranking top = weft::parallel_reduce(0, shards, ranking(), rank_shard, [](ranking left, const ranking& right) {
    left.insert(left.end(), right.begin(), right.end());
    return best_of(left);
  });
  for (const auto& [word, count] : top) std::cout << count << ' ' << word << '\n';
  if (!std::cout.flush()) throw std::system_error(errno, std::generic_category(), "cannot write the output");
}

void print_progress(const workshop& shop) {
  const double seconds = std::chrono::duration<double>(weft::clock::now() - shop.opened).count();
  const double megabytes = shop.bytes_counted.read([](std::uint64_t n) { return static_cast<double>(n) / 1e6; });
  std::fprintf(stderr, "%.1f MB in %.2f s, %.0f MB/s, %" PRIu64 " restarts\n", megabytes, seconds, megabytes / seconds,
               weft::metrics().restarts);
}

}  // namespace

int main(int argc, char** argv) {
  int crash_every = 0;
  const command_line syntax{
      "word_count DIR [options]", {{"crash-every", &crash_every, "crash a worker at every Nth file"}}, 1};
  const std::string directory = syntax.parse(argc, argv).front();

  return weft::run_main([&](weft::fiber& f) {
    const auto shop = std::make_shared<workshop>();
    std::vector<weft::child_spec> workers;
    while (workers.size() < 2 * weft::concurrency()) {  // Two for each thread keep the pool supplied.
      const std::string name = "worker " + std::to_string(workers.size() + 1);
      workers.push_back(weft::child(name, run_worker, std::shared_ptr<const workshop>(shop))
                            .restart(weft::restart::transient)
                            .policy(restart_after_panic));
    }
    weft::with_scope(f, [&](weft::scope& s) {
      s.spawn_background([&](weft::fiber& f) {
        for (;;) {
          weft::sleep_for(f, 1s);
          print_progress(*shop);
        }
      });
      const auto feed = [&](weft::fiber& f) { feed_files(f, directory, crash_every, shop->fresh); };
      const auto count = [&](weft::fiber& f) { weft::supervise_until_done(f, workers); };
      weft::all(f, feed, count);
    });
    weft::compute(f, [&] { print_commonest(shop->tallies); });
    print_progress(*shop);
  });
}
