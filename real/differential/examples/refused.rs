//! What `#[branchy]` refuses. The comment on a line holds a part of the message that the line must give.

#![allow(unused)]

use std::cell::Cell;

use mollifier_real::{Backend, Real, Select, branchy};

#[branchy]
fn push<B: Backend>(x: Real<B>, list: &mut Vec<Real<B>>) {
    if x > 0.0 {
        list.push(x); //~ cannot change the length of a collection
    }
}

#[branchy]
fn plain_counter<B: Backend>(x: Real<B>) {
    let mut count: usize = 0;
    if x > 0.0 {
        count += 1; //~ `usize` is shared by all samples
    }
}

#[branchy]
fn plain_slice<B: Backend>(x: Real<B>, seen: &mut [bool]) {
    if x > 0.0 {
        seen.fill(true); //~ `[bool]` is shared by all samples
    }
}

struct Dice(u64);

impl Dice {
    fn roll(&mut self) {}
}

#[branchy]
fn plain_method<B: Backend>(x: Real<B>, dice: &mut Dice) {
    if x > 0.0 {
        dice.roll(); //~ `Dice` is shared by all samples
    }
}

#[branchy]
fn index<B: Backend>(x: &[Real<B>]) -> Real<B> {
    x[if x[0] < 0.0 { 1 } else { 2 }] //~ cannot be an index
}

#[branchy]
fn cast_to_index<B: Backend>(x: &[Real<B>]) -> Real<B> {
    x[x[0] as usize] //~ cannot be an index
}

#[branchy]
fn range<B: Backend>(x: Real<B>) {
    for _ in 0..x as usize {} //~ bound of a range
}

#[branchy]
fn reference<B: Backend>(x: &[Real<B>]) {
    let chosen = if x[0] < 0.0 { &x[1] } else { &x[2] }; //~ cannot differ from sample to sample
}

#[branchy]
fn cell<B: Backend>(x: Real<B>, calls: &Cell<u8>) {
    if x > 0.0 {
        calls.set(1); //~ could change shared state
    }
}

struct View<'a, B>(&'a mut Real<B>);

fn clear<B: Backend>(view: View<'_, B>) {}

#[branchy]
fn hidden_borrow<B: Backend>(x: Real<B>, view: View<'_, B>) {
    if x > 0.0 {
        clear(view); //~ could change shared state
    }
}

#[branchy]
fn closure_that_writes<B: Backend>(x: Real<B>) {
    let mut total = x;
    let mut add = |term: Real<B>| total += term;
    if x > 0.0 {
        add(x); //~ is shared by all samples
    }
}

#[branchy]
fn guard<B: Backend>(x: Real<B>, mode: u8) -> Real<B> {
    match mode {
        0 if x > 0.0 => x, //~ cannot be a `match` guard
        _ => -x,
    }
}

#[branchy]
fn filter<B: Backend>(x: &[Real<B>]) -> usize {
    x.iter().filter(|&&entry| entry > 0.0).count() //~ or a filter
}

#[branchy]
fn plain_result<B: Backend>(x: Real<B>) -> bool {
    x > 0.0 //~ `bool` is shared by all samples
}

#[branchy]
fn jump_in_a_value<B: Backend>(x: Real<B>) -> Real<B> {
    let y = if x > 0.0 { return x } else { -x }; //~ cannot leave an expression whose value is used
    y * y
}

#[branchy]
#[rustfmt::skip]
fn question_mark<B: Backend>(x: Real<B>, text: &str) -> Result<(), std::num::ParseIntError> { //~ is shared by all samples
    if x > 0.0 {
        text.parse::<u8>()?; //~ `?` cannot leave
    }
    Ok(())
}

#[branchy]
#[rustfmt::skip]
fn borrowed_iterator<B: Backend>(x: &[Real<B>]) {
    let mut rest = x.iter();
    for &entry in &mut rest { //~ borrowed iterator
        if entry > 0.0 {
            break;
        }
    }
}

#[branchy]
fn printing<B: Backend>(x: Real<B>) {
    println!("{x}"); //~ cannot see inside this macro
}

#[branchy]
fn configured<B: Backend>(mut x: Real<B>) {
    #[cfg(test)] //~ #[cfg] is not supported
    let y = x;
}

fn without_the_macro<B: Backend>(x: Real<B>) -> bool {
    x < x //~ binary operation `<` cannot be applied
}

#[branchy] //~ generic over `B: Backend`
fn without_a_back_end(x: f64) {}

#[derive(Select)]
enum Mode {} //~ only a struct can differ

fn main() {}
