// Compresses standard input to standard output in gzip's format, on every core and in bounded memory.
//
// Each block is deflated by itself, primed with the end of the one before. The pieces join into one stream.

#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <stdexcept>
#include <vector>

#define ZLIB_CONST
#include <zlib.h>

#include <weft/asio.hpp>
#include <weft/scratch.hpp>
#include <weft/tasks.hpp>

#include "command_line.hpp"

namespace {

using namespace std::chrono_literals;
using bytes = std::vector<unsigned char>;

constexpr std::size_t block_size = 512 << 10;
constexpr std::size_t window_size = 1 << MAX_WBITS;

/// The room for one block on its way through the pipeline. It is reused, so the buffers are allocated only once.
struct block {
  bytes history;  // The input just before `input`, which matches may refer to.
  bytes input;
  bytes output;
  uLong crc = 0;

  [[nodiscard]] bool is_last() const { return input.size() < block_size; }
};
using block_lease = weft::scratch<block>::lease;

class deflater {
 public:
  explicit deflater(int level) {
    if (const int error = deflateInit2(&stream_, level, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY); error != Z_OK)
      throw std::runtime_error(zError(error));
  }
  deflater(const deflater&) = delete;
  deflater& operator=(const deflater&) = delete;
  ~deflater() { deflateEnd(&stream_); }

  void pack(block& item) {
    constexpr std::size_t flush_marker = 16;
    deflateReset(&stream_);
    if (!item.history.empty()) deflateSetDictionary(&stream_, item.history.data(), item.history.size());
    item.output.resize(deflateBound(&stream_, item.input.size()) + flush_marker);
    stream_.next_in = item.input.data();
    stream_.avail_in = item.input.size();
    stream_.next_out = item.output.data();
    stream_.avail_out = item.output.size();
    // A sync flush ends on a byte boundary, so that the next piece can follow directly.
    if (deflate(&stream_, item.is_last() ? Z_FINISH : Z_SYNC_FLUSH) < 0 || stream_.avail_out == 0)
      throw std::runtime_error("zlib could not compress a block");
    item.output.resize(stream_.total_out);
    item.crc = crc32_z(0, item.input.data(), item.input.size());
  }

 private:
  z_stream stream_{};
};

// Waiting in weft rather than in the system call lets Ctrl-C through when a pipe has stalled.
void read_block(weft::fiber& f, bytes& input) {
  input.resize(block_size);
  for (std::size_t filled = 0; filled < input.size();) {
    const std::size_t got = weft::asio::read_some(f, STDIN_FILENO, boost::asio::buffer(input) + filled);
    filled += got;
    if (got == 0) input.resize(filled);
  }
}

void write_all(weft::fiber& f, const bytes& data) {
  weft::asio::write_all(f, STDOUT_FILENO, boost::asio::buffer(data));
}

void compress_stream(weft::fiber& f, int level, std::uint64_t& bytes_done) {
  write_all(f, bytes{0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3});  // no name, no time, Unix

  const weft::scratch<block> blocks;
  const weft::scratch deflaters([level] { return deflater(level); });
  bytes history;
  bool ended = false;
  uLong crc = 0;
  weft::pipeline(
      f, 4 * weft::concurrency(),
      [&](weft::fiber& f) -> std::optional<block_lease> {
        if (ended) return std::nullopt;
        block_lease item = blocks.take();
        read_block(f, item->input);
        item->history.swap(history);
        ended = item->is_last();
        if (!ended) history.assign(item->input.end() - window_size, item->input.end());
        return item;
      },
      [&](block_lease item) {
        deflaters.take()->pack(*item);
        return item;
      },
      [&](weft::fiber& f, const block_lease& item) {
        write_all(f, item->output);
        crc = crc32_combine(crc, item->crc, static_cast<z_off_t>(item->input.size()));
        bytes_done += item->input.size();
      });

  bytes trailer;
  for (const std::uint64_t field : {std::uint64_t{crc}, bytes_done}) {
    for (const int shift : {0, 8, 16, 24}) trailer.push_back(field >> shift);
  }
  write_all(f, trailer);
}

void show_progress(weft::fiber& f, const std::uint64_t& bytes_done) {
  const auto show = [&](char end) { std::fprintf(stderr, "%.1f MB%c", static_cast<double>(bytes_done) / 1e6, end); };
  [[maybe_unused]] const auto last_line = weft::finally([&] { show('\n'); });
  for (;;) {
    show('\r');
    weft::sleep_for(f, 200ms);
  }
}

}  // namespace

int main(int argc, char** argv) {
  int level = 6;
  command_line{"parallel_gzip [options] < INPUT > OUTPUT", {{"level", &level, "1 is fastest, 9 smallest", 1, 9}}}.parse(
      argc, argv);
  std::signal(SIGPIPE, SIG_IGN);  // A closed pipe is then an error like any other.

  return weft::run_main([&](weft::fiber& f) {
    if (isatty(STDOUT_FILENO) != 0) throw std::runtime_error("the output is a terminal; redirect it to a file");
    std::uint64_t bytes_done = 0;  // Needs no lock: a scope's pausing tasks share one thread.
    weft::with_scope(f, [&](weft::scope& s) {
      if (isatty(STDERR_FILENO) != 0) s.spawn_background(show_progress, std::cref(bytes_done));
      compress_stream(f, level, bytes_done);
    });
  });
}
