//! What a rollout allocates.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use mollifier_physics::rigid::batch::{Adjoints, Grid, Rollouts, Simulator};
use mollifier_physics::rigid::{Case, Model};

use crate::support::{folder, model};

thread_local! {
    /// This thread's allocations, the bytes that it holds, and the most that it has held.
    static TALLY: Cell<[isize; 3]> = const { Cell::new([0; 3]) };
}

struct Counting;

fn tally(calls: isize, bytes: isize) {
    let [count, held, most] = TALLY.get();
    TALLY.set([count + calls, held + bytes, most.max(held + bytes)]);
}

#[expect(unsafe_code, reason = "only an allocator sees allocations")]
// SAFETY: both methods pass their arguments on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        tally(1, layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        tally(0, -(layout.size() as isize));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The allocations and the peak bytes of `work`, on a thread that has no buffers yet.
fn measured(work: impl FnOnce() + Send) -> [isize; 2] {
    let run = || {
        work();
        TALLY.get()
    };
    let [count, _, most] = std::thread::scope(|scope| scope.spawn(run).join().unwrap());
    [count, most]
}

#[test]
fn a_step_allocates_nothing() {
    let model = Model::load(folder().join("crane.xml")).unwrap();
    let count = |steps| {
        let case = Case::new(&model, steps);
        measured(|| drop(case.trajectory(&model).unwrap()))[0]
    };
    assert_eq!(count(600), count(200));
}

#[test]
fn the_memory_of_a_gradient_grows_as_the_root_of_the_steps() {
    let model = model(
        r#"<worldbody><body><joint axis="0 1 0" range="-30 30"/><geom size=".1" pos=".3 0 0"/></body></worldbody>"#,
    );
    let peak = |steps| {
        let case = Case::new(&model, steps);
        measured(|| drop(case.gradient(&model).unwrap()))[1]
    };
    let (short, long) = (peak(256), peak(16 * 256));
    // A vector that doubles may hold twice what it needs.
    assert!(long <= 2 * 4 * short, "{short} bytes grew to {long}");
}

#[test]
fn the_memory_of_a_product_does_not_grow_with_the_steps() {
    let model = model(r#"<worldbody><body><joint axis="0 1 0"/><geom size=".1" pos=".3 0 0"/></body></worldbody>"#);
    let simulator = Simulator::new(model.into(), Vec::new(), &[]).unwrap();
    let len = simulator.record_len();
    let peak = |steps: usize| {
        let mut records = vec![0.0; (steps + 1) * len];
        let seeds = vec![1.0; records.len()];
        let mut start = vec![0.0; len];
        let work = || {
            let none = Grid::by_sample(&[][..], 1, 0);
            let rollouts = Rollouts { samples: 1, steps, ctrl: none, parameters: none, is_cancelled: &|| false };
            simulator.run(&rollouts, &mut Grid::by_sample(&mut records[..], steps + 1, len), &mut [false]).unwrap();
            let [records, seeds] = [&records[..], &seeds].map(|numbers| Grid::by_sample(numbers, steps + 1, len));
            let [start, ctrl, parameters] = [&mut start[..], &mut [], &mut []].map(|sums| Grid::by_entry(sums, 1));
            simulator.pull_back(&rollouts, records, seeds, &mut Adjoints { start, ctrl, parameters }).unwrap();
        };
        let [_, most] = measured(work);
        assert!(start[0] != 0.0);
        most
    };
    assert_eq!(peak(1000), peak(100));
}
