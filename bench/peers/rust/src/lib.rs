//! The harness of the Rust peers: `PROGRAM WORK SIZE THREADS REPETITIONS SECONDS` prints the nanoseconds per item of
//! each repetition, one to a line.

use std::time::{Duration, Instant};

pub struct Bench {
    pub work: String,
    pub size: u64,
    pub threads: usize,
    repetitions: u32,
    least: Duration,
}

impl Bench {
    pub fn from_command_line() -> Self {
        let arguments: Vec<String> = std::env::args().skip(1).collect();
        let [work, size, threads, repetitions, seconds] = &arguments[..] else {
            panic!("usage: WORK SIZE THREADS REPETITIONS SECONDS");
        };
        Self {
            work: work.clone(),
            size: size.parse().expect("SIZE"),
            threads: threads.parse().expect("THREADS"),
            repetitions: repetitions.parse().expect("REPETITIONS"),
            least: Duration::from_secs_f64(seconds.parse().expect("SECONDS")),
        }
    }

    /// Times `step`, which handles `items` items.
    pub fn repeat(&self, items: u64, mut step: impl FnMut()) {
        self.repeat_timed(items, || timed(&mut step));
    }

    /// For steps that time only a part of themselves.
    pub fn repeat_timed(&self, items: u64, mut step: impl FnMut() -> Duration) {
        for _ in 0..self.repetitions {
            let (start, mut spent, mut steps) = (Instant::now(), Duration::ZERO, 0);
            while steps == 0 || start.elapsed() < self.least {
                spent += step();
                steps += 1;
            }
            println!("{}", spent.as_nanos() as f64 / (steps * items) as f64);
        }
    }
}

pub fn timed(step: impl FnOnce()) -> Duration {
    let start = Instant::now();
    step();
    start.elapsed()
}

pub fn sum_below(count: u64) -> u64 {
    count * (count - 1) / 2
}
