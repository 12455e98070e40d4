//! Tokio: its current-thread runtime for one thread, else its multi-thread one. The works mirror bench/works/tasks.hpp.

use peers::{sum_below, Bench};
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, Mutex};
use tokio::task::yield_now;

/// Spawns `count` tasks and adds up their results.
async fn together<Task>(count: u64, make: impl FnMut(u64) -> Task) -> u64
where
    Task: Future<Output = u64> + Send + 'static,
{
    let tasks: Vec<_> = (0..count).map(make).map(tokio::spawn).collect();
    let mut total = 0;
    for task in tasks {
        total += task.await.unwrap();
    }
    total
}

async fn round_trip(count: u64) {
    let (there, mut questions) = mpsc::channel(1);
    let (back, mut answers) = mpsc::channel(1);
    tokio::spawn(async move {
        while let Some(value) = questions.recv().await {
            back.send(value + 1).await.unwrap();
        }
    });
    for i in 0..count {
        there.send(i).await.unwrap();
        assert_eq!(answers.recv().await, Some(i + 1));
    }
}

async fn stream(count: u64) {
    let (sender, mut values) = mpsc::channel(128);
    tokio::spawn(async move {
        for i in 0..count {
            sender.send(i).await.unwrap();
        }
    });
    let mut total = 0;
    while let Some(value) = values.recv().await {
        total += value;
    }
    assert_eq!(total, sum_below(count));
}

async fn spawn_join(count: u64) {
    for i in 0..count {
        assert_eq!(tokio::spawn(async move { i }).await.unwrap(), i);
    }
}

async fn spawn_batch(count: u64) {
    assert_eq!(together(count, |i| async move { i }).await, sum_below(count));
}

async fn sleepers(count: u64) {
    let sleeper = |i| async move {
        tokio::time::sleep(Duration::from_millis(1)).await;
        i
    };
    assert_eq!(together(count, sleeper).await, sum_below(count));
}

async fn yield_in_turn(turns: u64) {
    let player = |_| async move {
        for _ in 0..turns {
            yield_now().await;
        }
        turns
    };
    assert_eq!(together(2, player).await, 2 * turns);
}

async fn lock(tasks: u64, turns: u64) {
    let total = Arc::new(Mutex::new(0));
    let player = |_| {
        let total = total.clone();
        async move {
            for _ in 0..turns {
                let mut guard = total.lock().await;
                if tasks > 1 {
                    yield_now().await;
                }
                *guard += 1;
            }
            turns
        }
    };
    let taken = together(tasks, player).await;
    assert_eq!(*total.lock().await, taken);
}

fn skynet(first: u64, count: u64) -> Pin<Box<dyn Future<Output = u64> + Send>> {
    Box::pin(async move {
        if count < 10 {
            return first;
        }
        together(10, move |i| skynet(first + i * count / 10, count / 10)).await
    })
}

/// Times a program as a spawned task, because the future given to `block_on` is scheduled more slowly.
fn time<Task>(bench: &Bench, items: u64, make: impl Fn(u64) -> Task)
where
    Task: Future<Output = ()> + Send + 'static,
{
    let mut builder = if bench.threads == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    if bench.work == "sleepers" {
        builder.enable_time(); // the others are faster without a driver to poll
    }
    let runtime: Runtime = builder.worker_threads(bench.threads).build().expect("a runtime");
    bench.repeat(items, || runtime.block_on(runtime.spawn(make(bench.size))).unwrap());
}

fn main() {
    let bench = Bench::from_command_line();
    let size = bench.size;
    match bench.work.as_str() {
        "round_trip" => time(&bench, size, round_trip),
        "stream" => time(&bench, size, stream),
        "spawn_join" => time(&bench, size, spawn_join),
        "spawn_batch" => time(&bench, size, spawn_batch),
        "sleepers" => time(&bench, size, sleepers),
        "yield" => time(&bench, 2 * size, yield_in_turn),
        "mutex" => time(&bench, size, |turns| lock(1, turns)),
        "mutex_contended" => time(&bench, 4 * size, |turns| lock(4, turns)),
        "skynet" => time(&bench, size, |count| async move { assert_eq!(skynet(0, count).await, sum_below(count)) }),
        other => panic!("no work is named {other}"),
    }
}
