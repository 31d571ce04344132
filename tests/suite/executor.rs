//! Costs, threads, progress, memory, and the kinds of loss.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use mollifier::estimators::{Crisp, Pathwise, Score};
use mollifier::{
    Backend, Batched, Context, Error, Objective, Points, Problem, Program, Real, Smoothing, Warning, Width,
    WithGradient, branchy, program, steps,
};

use crate::support::{assert_calibrated, assert_covers, assert_error, line_of, named, timeless};

#[test]
fn the_cost_counts_every_call() {
    let expected = [("crisp", 1, 4), ("crisp-difference", 7, 7), ("pathwise", 1024, 4096), ("score", 1024, 1024)];
    let more =
        [("difference", 6144, 6144), ("least-squares", 1024, 1024), ("bundled", 1024, 4096), ("corrected", 1024, 1120)];
    for (name, evaluations, cost) in expected.into_iter().chain(more) {
        let calls = AtomicU64::new(0);
        let loss = WithGradient::new(|x: &[f64], gradient: &mut [f64]| {
            calls.fetch_add(1, Relaxed);
            gradient[1] = 1.0;
            x[1]
        });
        let estimate =
            Smoothing::gaussian(1.0).estimator(named(name).next().unwrap()).estimate(&loss, &[0.0; 3]).unwrap();
        assert_eq!(
            (calls.into_inner(), estimate.evaluations, estimate.cost),
            (evaluations, evaluations, cost),
            "{name}"
        );
    }
}

#[test]
fn closures_batches_and_ask_and_tell_give_the_same_bits() {
    let f = |x: &[f64]| [3.0 * x[0] - x[1], x[0].floor()];
    let batched = Batched::new(2, |points: &Points, values: &mut [f64]| {
        points.iter().zip(values.chunks_mut(2)).for_each(|(x, row)| row.copy_from_slice(&f(x)));
        Ok(())
    });
    for estimator in named("score difference least-squares crisp-difference auto") {
        let smoothing = Smoothing::gaussian(0.5).samples(1500).estimator(estimator);
        let direct = timeless(smoothing.estimate(&f, &[1.2, 2.0]).unwrap());
        assert_eq!(timeless(smoothing.estimate(&batched, &[1.2, 2.0]).unwrap()), direct);
        let mut request = smoothing.ask(&[1.2, 2.0], 2).unwrap();
        assert_error(request.estimate(), &["point 0 has no value"]);
        let values: Vec<_> = request.points().iter().map(f).collect();
        values.iter().enumerate().rev().for_each(|(index, values)| request.tell(index, values).unwrap());
        assert_eq!(timeless(request.estimate().unwrap()), direct);
    }
}

#[cfg(unix)]
#[test]
fn a_program_with_spaces_and_accents_in_its_path_gives_the_bits_of_a_closure() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("mon café.awk");
    std::fs::write(&script, r#"BEGIN { printf "\357\273\277\r\n" } { printf "%d # a step\r\n", ($1 > $2) }"#).unwrap();
    let program = mollifier::Command::new(&format!("awk -f '{}'", script.display())).unwrap();
    let run = |loss: &dyn mollifier::Loss| timeless(Smoothing::gaussian(0.2).estimate(loss, &[0.1, 0.0]).unwrap());
    assert_eq!(run(&program), run(&|x: &[f64]| f64::from(x[0] > x[1])));
}

#[test]
fn the_width_changes_no_bit() {
    let problem = Problem::built_in("pinball-bank").unwrap();
    let on = |width| timeless(problem.smoothing().width(width).estimate(&*problem.loss, &problem.point).unwrap());
    Width::available().for_each(|width| assert_eq!(on(width), on(Width::Scalar)));
}

#[test]
fn slow_losses_spread_over_the_given_pool_and_one_thread_means_the_caller() {
    let threads_of = |smoothing: Smoothing| {
        let seen = Mutex::new(HashSet::new());
        let slow = |x: &[f64]| {
            seen.lock().unwrap().insert(thread::current().name().map(str::to_owned));
            thread::sleep(Duration::from_millis(2));
            x[0]
        };
        smoothing.samples(64).estimate(&slow, &[0.0]).unwrap();
        seen.into_inner().unwrap()
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).thread_name(|_| "given".to_owned()).build().unwrap();
    let own = thread::current().name().map(str::to_owned);
    assert_eq!(
        threads_of(Smoothing::gaussian(1.0).pool(Arc::new(pool))),
        HashSet::from([own.clone(), Some("given".to_owned())])
    );
    assert_eq!(threads_of(Smoothing::gaussian(1.0).threads(1)), HashSet::from([own]));
}

#[test]
fn progress_is_reported_and_can_cancel() {
    let reached = Arc::new(AtomicU64::new(0));
    let watcher = reached.clone();
    let smoothing = Smoothing::gaussian(1.0).samples(1 << 40).progress(move |progress| {
        assert_eq!(progress.planned, 1 << 40);
        watcher.fetch_max(progress.cost, Relaxed);
        if progress.cost > 10_000 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert!(matches!(smoothing.estimate(&|x: &[f64]| x[0], &[0.0]), Err(Error::Cancelled)));
    assert!((10_000..1_000_000).contains(&reached.load(Relaxed)));
}

#[test]
fn a_loss_may_itself_estimate() {
    let inner = Problem::built_in("step").unwrap();
    let slope_of_step =
        |x: &[f64]| inner.smoothing().samples(256).estimate(&*inner.loss, x).map(|estimate| estimate.value());
    // The inner estimate has one seed, so its own error is a bias here.
    let truth = crate::support::density(0.0) / 0.25;
    assert_calibrated(&Smoothing::gaussian(0.15).samples(64), &slope_of_step, &[0.0], &[truth], 0.01);
}

/// Borrows its data, and has two outputs.
struct Weighted<'a>(&'a [f64]);

#[branchy]
impl Objective for Weighted<'_> {
    fn outputs(&self) -> usize {
        2
    }

    fn eval<B: Backend>(&self, x: &[Real<B>], _: &Context<B>, out: &mut [Real<B>]) {
        let mut sum = x[0];
        steps(self.0.len(), &mut sum, |step, sum| *sum += self.0[step] * x[step % x.len()]);
        (out[0], out[1]) = (sum, sum * x[0]);
    }
}

#[test]
fn several_outputs_give_a_jacobian_in_both_modes() {
    let weights: Vec<f64> = (0..300).map(f64::from).collect();
    for inputs in [3, 12] {
        let mut slopes: Vec<f64> = (0..inputs).map(|j| weights.iter().skip(j).step_by(inputs).sum()).collect();
        slopes[0] += 1.0;
        let mut second = slopes.clone();
        second[0] += slopes.iter().sum::<f64>();
        let smoothing = Smoothing::gaussian(0.1).estimator(Crisp);
        let estimate = smoothing.estimate(&Program::new(Weighted(&weights)), &vec![1.0; inputs]).unwrap();
        assert_eq!(estimate.gradient, [slopes, second].concat());
    }
}

#[test]
fn unperturbed_inputs_get_a_derivative_from_ad_or_none() {
    let smoothing = Smoothing::gaussian([0.5, 0.0]);
    let absent = smoothing.estimate(&|x: &[f64]| x[0] * x[1] + f64::from(x[1] != 3.0), &[2.0, 3.0]).unwrap();
    assert!(absent.gradient[1].is_nan() && absent.warnings == [Warning::Absent(vec![1])], "{absent}");
    assert!((absent.gradient[0] - 3.0).abs() < 4.0 * absent.std_error[0]);
    assert_calibrated(&smoothing, &Program::new(Weighted(&[0.0, 1.0])), &[2.0, 3.0], &[1.0, 1.0, 7.0, 2.0], 0.0);
    for estimator in named("score difference least-squares bundled corrected crossing auto") {
        let estimate =
            smoothing.clone().estimator(estimator).estimate(&Program::new(Weighted(&[0.0, 1.0])), &[2.0, 3.0]).unwrap();
        assert_covers(&estimate, &[1.0, 1.0, 7.0, 2.0], 0.0);
        assert!(estimate.warnings.contains(&Warning::Unperturbed(vec![1])), "{estimate}");
    }
}

#[test]
fn a_helper_without_the_macro_is_named() {
    fn helper<B: Backend>(x: Real<B>) -> Real<B> {
        x * x // not annotated
    }
    #[branchy]
    fn loss<B: Backend>(x: &[Real<B>]) -> Real<B> {
        helper(x[0] + 1.0)
    }
    let estimate = Smoothing::gaussian(1.0).estimate(&program!(loss), &[0.0]).unwrap();
    let line = line_of(include_str!("executor.rs"), "// not annotated");
    assert!(matches!(estimate.warnings[..], [Warning::NotBranchy(site)] if site.line() == line), "{estimate}");
    #[branchy]
    fn adapters<B: Backend>(x: &[Real<B>]) -> Real<B> {
        let products: Vec<Real<B>> = x.iter().zip(x).map(|(a, b)| if *a > 0.0 { a * b } else { -*b }).collect();
        let mut total = products[0];
        for product in &products {
            if *product > 1.0 {
                total += product;
            }
        }
        total
    }
    let estimate = Smoothing::gaussian(1.0).estimate(&program!(adapters), &[2.0]).unwrap();
    assert_eq!(estimate.warnings, [], "{estimate}");
    for (name, _) in Problem::catalogue() {
        let problem = Problem::built_in(name).unwrap();
        let warnings = problem.smoothing().estimator(Score).estimate(&*problem.loss, &problem.point).unwrap().warnings;
        assert!(
            !warnings.iter().any(|warning| matches!(warning, Warning::NotBranchy(_) | Warning::Diverged(_))),
            "{name}: {warnings:?}"
        );
    }
}

/// Counts the calls and the bytes of each thread.
struct Counting;

thread_local! {
    /// The allocations, the bytes in use, and their peak.
    static USED: Cell<(u64, isize, isize)> = const { Cell::new((0, 0, 0)) };
}

#[expect(unsafe_code, reason = "an allocator is unsafe to implement")]
// SAFETY: both methods pass their arguments on to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let size = layout.size().cast_signed();
        USED.with(|used| used.update(|(calls, bytes, peak)| (calls + 1, bytes + size, peak.max(bytes + size))));
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        USED.with(|used| used.update(|(calls, bytes, peak)| (calls, bytes - layout.size().cast_signed(), peak)));
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The allocations and the peak of one estimate, on a fresh thread so that no buffer is left from another.
fn memory_of(estimate: impl FnOnce() -> mollifier::Result<mollifier::Estimate> + Send) -> (u64, isize) {
    thread::scope(|scope| scope.spawn(|| estimate().map(|_| (USED.get().0, USED.get().2)).unwrap()).join().unwrap())
}

#[test]
fn memory_does_not_grow_with_the_samples_and_nothing_is_allocated_for_each() {
    let problem = Problem::built_in("triangle").unwrap();
    let smoothing = problem.smoothing().threads(1);
    let [few, many] = [4096, 409_600].map(|samples| {
        let (smoothing, loss, point) = (smoothing.clone().samples(samples), &*problem.loss, &problem.point);
        memory_of(move || smoothing.estimate(loss, point))
    });
    assert!(many.1 < few.1 + 4096 && many.0 < 409_600 / 64, "{few:?} and {many:?}");
}

#[test]
fn a_checkpointed_loop_needs_memory_as_the_root_of_its_length() {
    let smoothing = Smoothing::gaussian(0.1).samples(4).threads(1).estimator(Pathwise);
    let [short, long] = [2500, 40_000].map(|steps| {
        let weights = vec![1.0; steps];
        memory_of(|| smoothing.estimate(&Program::new(Weighted(&weights)), &[1.0; 12])).1
    });
    assert!(long < 5 * short, "{short} and {long} bytes");
}
