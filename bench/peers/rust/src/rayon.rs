//! Rayon, called from the main thread as the other libraries are. The works mirror those in bench/works.

use peers::{sum_below, timed, Bench};
use rayon::prelude::*;
use std::hint::black_box;
use std::time::{Duration, Instant};

fn add(a: impl FnOnce() -> u64 + Send, b: impl FnOnce() -> u64 + Send) -> u64 {
    let (left, right) = rayon::join(a, b);
    left + right
}

fn add_each(first: u64, last: u64, term: &(impl Fn(u64) -> u64 + Sync)) -> u64 {
    if last - first == 1 {
        return term(first);
    }
    let middle = first + (last - first) / 2;
    add(|| add_each(first, middle, term), || add_each(middle, last, term))
}

fn scramble(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e3779b97f4a7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58476d1ce4e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d049bb133111eb);
    value ^ (value >> 31)
}

fn spin_for(length: Duration) -> u64 {
    let start = Instant::now();
    while start.elapsed() < length {}
    1
}

fn fib(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    add(move || fib(n - 1), move || fib(n - 2))
}

struct Node {
    left: Tree,
    right: Tree,
    value: u64,
}

type Tree = Option<Box<Node>>;

fn grow_tree(nodes: &mut u64, depth: u64) -> Tree {
    (depth > 0).then(|| {
        let mut node = Box::new(Node { left: None, right: None, value: *nodes });
        *nodes += 1;
        node.left = grow_tree(nodes, depth - 1);
        node.right = grow_tree(nodes, depth - 1);
        node
    })
}

fn tree_sum(tree: &Tree) -> u64 {
    tree.as_ref().map_or(0, |node| node.value + add(|| tree_sum(&node.left), || tree_sum(&node.right)))
}

#[derive(Clone, Copy)]
struct Board {
    order: usize,
    filled: usize,
    columns: [i8; 16],
}

impl Board {
    fn allows(&self, column: i8) -> bool {
        let mut rows = self.columns[..self.filled].iter().zip((1..=self.filled as i8).rev());
        rows.all(|(&other, rows_apart)| other != column && (other - column).abs() != rows_apart)
    }

    fn with(mut self, column: i8) -> Self {
        self.columns[self.filled] = column;
        self.filled += 1;
        self
    }
}

fn queens(board: &Board) -> u64 {
    if board.filled == board.order {
        return 1;
    }
    let (mut moves, mut count) = ([0; 16], 0);
    for column in (0..board.order as i8).filter(|&column| board.allows(column)) {
        moves[count] = column;
        count += 1;
    }
    if count == 0 {
        return 0;
    }
    add_each(0, count as u64, &|i| queens(&board.with(moves[i as usize])))
}

fn long_leaf(depth: u64) -> u64 {
    if depth == 0 {
        return spin_for(Duration::from_millis(200));
    }
    add(|| long_leaf(depth - 1), || spin_for(Duration::from_millis(10)))
}

fn two_branches(microseconds: u64) {
    let branch = || spin_for(Duration::from_micros(microseconds));
    assert_eq!(add(branch, branch), 2);
}

fn skynet(first: u64, count: u64) -> u64 {
    if count < 10 {
        return first;
    }
    add_each(0, 10, &|i| skynet(first + i * count / 10, count / 10))
}

fn has_children(node: u64) -> bool {
    node % 10_000 < 2_475
}

fn unbalanced(node: u64) -> u64 {
    1 + if has_children(node) { add_each(0, 4, &|i| unbalanced(scramble(node.wrapping_add(i)))) } else { 0 }
}

fn unbalanced_serially(node: u64) -> u64 {
    let children = if has_children(node) { 4 } else { 0 };
    1 + (0..children).map(|i| unbalanced_serially(scramble(node.wrapping_add(i)))).sum::<u64>()
}

fn time_sort(bench: &Bench, sort: fn(&mut [u64])) {
    let mut keys = vec![0; bench.size as usize];
    let mut seeds = 1_000..;
    bench.repeat_timed(1, || {
        keys.iter_mut().zip(&mut seeds).for_each(|(key, seed)| *key = scramble(seed));
        let spent = timed(|| sort(&mut keys));
        assert!(keys.windows(2).all(|pair| pair[0] <= pair[1]));
        spent
    });
}

fn main() {
    let bench = Bench::from_command_line();
    rayon::ThreadPoolBuilder::new().num_threads(bench.threads).build_global().expect("a pool");
    let size = bench.size;
    let expect = |answer: u64, program: &dyn Fn(u64) -> u64| {
        bench.repeat(1, || assert_eq!(program(black_box(size)), answer));
    };
    match bench.work.as_str() {
        "fib" => expect((0..size).fold((0, 1), |(a, b), _| (b, a + b)).0, &fib),
        "tree_sum" => {
            let mut nodes = 0;
            let tree = grow_tree(&mut nodes, size);
            expect(sum_below(nodes), &|_| tree_sum(black_box(&tree)));
            std::mem::forget(tree); // freeing it takes longer than the measurement
        }
        "queens" => {
            let solutions = [1, 1, 0, 0, 2, 10, 4, 40, 92, 352, 724, 2_680, 14_200, 73_712, 365_596];
            let empty = Board { order: size as usize, filled: 0, columns: [0; 16] };
            expect(solutions[empty.order], &|_| queens(&empty));
        }
        "long_leaf" => expect(size + 1, &long_leaf),
        "two_branches" => bench.repeat(1, || two_branches(size)),
        "burst" => bench.repeat_timed(1, || {
            std::thread::sleep(Duration::from_millis(10));
            timed(|| two_branches(size))
        }),
        "skynet" => expect(sum_below(size), &|count| skynet(0, count)),
        "unbalanced" => {
            let nodes = (0..size).map(|i| unbalanced_serially(scramble(i))).sum();
            expect(nodes, &|roots| add_each(0, roots, &|i| unbalanced(scramble(i))));
        }
        "reduce" => {
            let values: Vec<u64> = (0..size).collect();
            expect(sum_below(size), &|_| values.par_iter().sum());
        }
        "sort" => time_sort(&bench, |keys| keys.par_sort_unstable()),
        "stable_sort" => time_sort(&bench, |keys| keys.par_sort()),
        other => panic!("no work is named {other}"),
    }
}
