//! Loops: counting laps, ending early, and telling a tracer where they are.

use std::marker::PhantomData;
use std::panic::Location;

use mollifier_macros::inlined;

use super::condition::{Condition, On};
use crate::backend::{LoopEvent, Machine, Site};
use crate::{Backend, Mask, session};

/// Marks a loop that runs equally often for all samples, until it is dropped.
#[derive(Debug)]
pub struct LoopMark<B: Backend>(PhantomData<B>);

#[inlined]
impl<B: Backend> LoopMark<B> {
    #[track_caller]
    pub fn begin() -> Self {
        B::Plain::mark(LoopEvent::Begin(Location::caller()));
        Self(PhantomData)
    }

    pub fn lap(&self) {
        B::Plain::mark(LoopEvent::Lap);
    }
}

#[inlined]
impl<B: Backend> Drop for LoopMark<B> {
    fn drop(&mut self) {
        B::Plain::mark(LoopEvent::End);
    }
}

/// Counts the laps of a `while` whose condition may depend on the sample.
#[derive(Debug)]
pub struct Laps {
    count: u64,
    site: Site,
}

#[inlined]
impl Laps {
    #[track_caller]
    #[expect(clippy::new_without_default, reason = "it takes its caller's location")]
    pub fn new() -> Self {
        Self { count: 0, site: Location::caller() }
    }

    /// Enters the next lap, if any sample wants it and the limit allows it.
    pub fn enter<C: Condition>(&mut self, on: On<C>) -> Option<u64> {
        let scope = on.enter()?;
        if C::VARIES && !session::may_lap(self.count, self.site) {
            on.leave(scope);
            return None;
        }
        self.count += 1;
        Some(scope)
    }
}

/// A tracer sees one lap, between these calls.
#[inlined]
impl On<bool> {
    pub fn prepare_loop(self, _: &Laps) -> bool {
        false
    }
    pub fn open_loop(&mut self) {}
    pub fn update_loop(self) -> bool {
        false
    }
    pub fn close_loop(&mut self) {}
}

#[inlined]
impl<B: Backend> On<Mask<B>> {
    pub fn prepare_loop(self, laps: &Laps) -> bool {
        B::Plain::mark(LoopEvent::Prepare(laps.site));
        B::Plain::TRACING
    }
    pub fn open_loop(&mut self) {
        B::Plain::carry_bits(&mut self.0.0);
        B::Plain::mark(LoopEvent::Open);
    }
    pub fn update_loop(self) -> bool {
        B::Plain::mark(LoopEvent::Update);
        B::Plain::TRACING
    }
    pub fn close_loop(&mut self) {
        B::Plain::carry_bits(&mut self.0.0);
        B::Plain::mark(LoopEvent::Close(self.0.0));
    }
}

/// Ends a plain loop once every sample has left it. Between laps, only those still in it run.
#[derive(Debug)]
pub struct Gate<B: Backend> {
    laps: Laps,
    endless: bool,
    outer: Option<u64>,
    backend: PhantomData<B>,
}

#[inlined]
impl<B: Backend> Gate<B> {
    #[track_caller]
    pub fn new(endless: bool) -> Self {
        Self { laps: Laps::new(), endless, outer: None, backend: PhantomData }
    }

    /// Whether any sample is `staying`, and the limit allows another lap.
    pub fn next(&mut self, staying: Mask<B>) -> bool {
        self.laps.count += 1;
        if B::Plain::TRACING {
            B::Plain::mark(LoopEvent::Stay(staying.0));
            if self.endless {
                B::Plain::mark(LoopEvent::Endless(self.laps.site, self.laps.count));
            }
        } else {
            let Some(scope) = staying.enter() else { return false };
            self.outer = self.outer.or(Some(scope));
        }
        !self.endless || session::may_lap(self.laps.count, self.laps.site)
    }
}

#[inlined]
impl<B: Backend> Drop for Gate<B> {
    fn drop(&mut self) {
        if let Some(outer) = self.outer {
            B::Plain::leave(outer);
        }
    }
}

/// `Iterator::all`, for a test that may give a mask. A sample that has its answer runs no further test.
#[track_caller]
#[inline(always)]
#[expect(clippy::redundant_closure, reason = "the closure is forced inline")]
pub fn all<B: Backend, I: Iterator, C: Condition>(mut items: I, test: impl Fn(I::Item) -> C) -> C {
    let mut result = C::from(true);
    let mut laps = Laps::new();
    let mark = LoopMark::<B>::begin();
    let endless = items.size_hint().1.is_none();
    while let Some(scope) = if endless { laps.enter(On(result)) } else { result.enter() } {
        let outcome = items.next().map(
            #[inline(always)]
            |item| test(item),
        );
        C::leave(scope);
        let Some(outcome) = outcome else { break };
        result = result & outcome;
        mark.lap();
    }
    result
}

/// `Iterator::any`: see [`all`].
#[track_caller]
#[inline(always)]
pub fn any<B: Backend, I: Iterator, C: Condition>(items: I, test: impl Fn(I::Item) -> C) -> C {
    !all::<B, I, C>(
        items,
        #[inline(always)]
        |item| !test(item),
    )
}
