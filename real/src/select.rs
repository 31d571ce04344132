//! State that a sample-dependent branch may change.

use mollifier_macros::inlined;

use crate::backend::Machine;
use crate::{Backend, Count, Mask, Real, pool};

/// State that can hold a different value for each sample. Derive it; its methods are not part of the API.
///
/// It is implemented for [`Real`], [`Mask`], [`Count`], [`Maybe`](crate::Maybe), the vector types, and tuples, arrays,
/// `Vec`s, `Box`es and `Option`s of those.
///
/// In a derived struct, a field whose type does not name the back end is plain: it is shared by the samples of one
/// run, and must be a reference or `Clone + PartialEq`. If samples come to disagree on a plain field, on a length, or
/// on whether an `Option` is `Some`, they are run one at a time and the estimate warns of the cost.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is shared by all samples, so it cannot depend on a sample",
    label = "this would differ from sample to sample",
    note = "use `Real<B>` for a number, `Mask<B>` for a flag and `Count<B>` for a counter, and `#[derive(Select)]` on a struct",
    note = "for anything else, write the loss without `#[branchy]`, as a `ScalarObjective`"
)]
pub trait Select<B: Backend>: Sized {
    /// A copy, whose buffers come from the pool.
    #[doc(hidden)]
    fn duplicate(&self) -> Self;

    /// Keeps `self` where `on` holds and takes `other` elsewhere. Returns whether the plain parts agreed.
    #[doc(hidden)]
    fn blend(&mut self, on: Mask<B>, other: &mut Self) -> bool;

    /// Shows every number and mask to `visitor`, always in the same order.
    #[doc(hidden)]
    fn visit(&mut self, visitor: &mut impl Visitor<B>);

    /// Any value of this type, if there is one that needs no plain data.
    #[doc(hidden)]
    fn blank() -> Option<Self> {
        None
    }
}

/// What [`Select::visit`] calls. A closure sees the numbers alone.
#[doc(hidden)]
pub trait Visitor<B: Backend> {
    /// Whether absent parts should be made blank, so that they can be visited.
    fn fills(&self) -> bool {
        false
    }

    fn reals(&mut self, reals: &mut [Real<B>]);
    fn mask(&mut self, _mask: &mut Mask<B>) {}
}

impl<B: Backend, F: FnMut(&mut Real<B>)> Visitor<B> for F {
    fn reals(&mut self, reals: &mut [Real<B>]) {
        reals.iter_mut().for_each(self);
    }
}

#[inlined]
impl<B: Backend> Select<B> for Real<B> {
    fn duplicate(&self) -> Self {
        *self
    }
    fn blend(&mut self, on: Mask<B>, other: &mut Self) -> bool {
        self.0 = B::select(on.0, self.0, other.0);
        true
    }
    fn visit(&mut self, visitor: &mut impl Visitor<B>) {
        visitor.reals(std::slice::from_mut(self));
    }
    fn blank() -> Option<Self> {
        Some(Self::default())
    }
}

#[inlined]
impl<B: Backend> Select<B> for Count<B> {
    fn duplicate(&self) -> Self {
        *self
    }
    fn blend(&mut self, on: Mask<B>, other: &mut Self) -> bool {
        self.0.blend(on, &mut other.0)
    }
    fn visit(&mut self, visitor: &mut impl Visitor<B>) {
        self.0.visit(visitor);
    }
    fn blank() -> Option<Self> {
        Some(Self::default())
    }
}

#[inlined]
impl<B: Backend> Select<B> for Mask<B> {
    fn duplicate(&self) -> Self {
        *self
    }
    fn blend(&mut self, on: Mask<B>, other: &mut Self) -> bool {
        self.0 = B::Plain::select_bits(on.0, self.0, other.0);
        true
    }
    fn visit(&mut self, visitor: &mut impl Visitor<B>) {
        visitor.mask(self);
    }
    fn blank() -> Option<Self> {
        Some(Self::default())
    }
}

macro_rules! tuples {
    ($(($($T:ident $i:tt),*))*) => {$(
        #[inlined]
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<B: Backend, $($T: Select<B>),*> Select<B> for ($($T,)*) {
            fn duplicate(&self) -> Self {
                ($(self.$i.duplicate(),)*)
            }
            fn blend(&mut self, on: Mask<B>, other: &mut Self) -> bool {
                true $(& self.$i.blend(on, &mut other.$i))*
            }
            fn visit(&mut self, visitor: &mut impl Visitor<B>) {
                $(self.$i.visit(visitor);)*
            }
            fn blank() -> Option<Self> {
                Some(($($T::blank()?,)*))
            }
        }

        #[inlined]
        #[allow(clippy::unused_unit, reason = "the empty tuple")]
        impl<B: Backend, $($T: crate::runtime::Lift<B>),*> crate::runtime::Lift<B> for ($($T,)*) {
            type Lifted = ($($T::Lifted,)*);

            fn lift(self) -> Self::Lifted {
                ($(self.$i.lift(),)*)
            }
        }
    )*};
}

tuples! {
    () (T 0) (T 0, U 1) (T 0, U 1, V 2) (T 0, U 1, V 2, W 3) (T 0, U 1, V 2, W 3, X 4) (T 0, U 1, V 2, W 3, X 4, Y 5)
}

#[inline(always)]
pub fn blend_slices<B: Backend, T: Select<B>>(new: &mut [T], on: Mask<B>, old: &mut [T]) -> bool {
    let mut agree = new.len() == old.len();
    let mark = crate::runtime::LoopMark::<B>::begin();
    for (new, old) in new.iter_mut().zip(old) {
        mark.lap();
        agree &= new.blend(on, old);
    }
    agree
}

#[inline(always)]
pub fn duplicate_slice<B: Backend, T: Select<B>>(items: &[T]) -> Vec<T> {
    pool::collect(items.iter().map(
        #[inline(always)]
        |item| item.duplicate(),
    ))
}

#[inlined]
impl<B: Backend, T: Select<B>, const N: usize> Select<B> for [T; N] {
    fn duplicate(&self) -> Self {
        std::array::from_fn(|i| self[i].duplicate())
    }
    fn blend(&mut self, on: Mask<B>, other: &mut Self) -> bool {
        blend_slices(self, on, other)
    }
    fn visit(&mut self, visitor: &mut impl Visitor<B>) {
        self.iter_mut().for_each(|item| item.visit(visitor));
    }
    fn blank() -> Option<Self> {
        (0..N).map(|_| T::blank()).collect::<Option<Vec<T>>>()?.try_into().ok()
    }
}

#[inlined]
impl<B: Backend, T: Select<B>> Select<B> for Vec<T> {
    fn duplicate(&self) -> Self {
        duplicate_slice(self)
    }
    fn blend(&mut self, on: Mask<B>, other: &mut Self) -> bool {
        let agree = B::Plain::vectorize(
            #[inline(always)]
            || blend_slices(self, on, other),
        );
        pool::give(std::mem::take(other));
        agree
    }
    fn visit(&mut self, visitor: &mut impl Visitor<B>) {
        self.iter_mut().for_each(|item| item.visit(visitor));
    }
}

#[inlined]
impl<B: Backend, T: Select<B>> Select<B> for Box<T> {
    fn duplicate(&self) -> Self {
        Box::new(T::duplicate(self))
    }
    fn blend(&mut self, on: Mask<B>, other: &mut Self) -> bool {
        T::blend(self, on, other)
    }
    fn visit(&mut self, visitor: &mut impl Visitor<B>) {
        T::visit(self, visitor);
    }
    fn blank() -> Option<Self> {
        T::blank().map(Box::new)
    }
}

#[inlined]
impl<B: Backend, T: Select<B>> Select<B> for Option<T> {
    fn duplicate(&self) -> Self {
        self.as_ref().map(T::duplicate)
    }
    fn blend(&mut self, on: Mask<B>, other: &mut Self) -> bool {
        match (self, other) {
            (Some(new), Some(old)) => new.blend(on, old),
            (new, old) => new.is_none() && old.is_none(),
        }
    }
    fn visit(&mut self, visitor: &mut impl Visitor<B>) {
        self.iter_mut().for_each(|item| item.visit(visitor));
    }
}

/// A value that is there once any sample has set it. Samples that have not must never read it.
#[derive(Clone, Copy, Debug)]
pub struct Slot<T>(pub Option<T>);

#[inlined]
impl<B: Backend, T: Select<B>> Select<B> for Slot<T> {
    fn duplicate(&self) -> Self {
        Self(self.0.duplicate())
    }
    fn blend(&mut self, on: Mask<B>, other: &mut Self) -> bool {
        match (&mut self.0, &mut other.0) {
            (Some(new), Some(old)) => return new.blend(on, old),
            (None, old) => self.0 = old.take(),
            (Some(_), None) => {}
        }
        true
    }
    fn visit(&mut self, visitor: &mut impl Visitor<B>) {
        if visitor.fills() && self.0.is_none() {
            self.0 = T::blank();
        }
        self.0.visit(visitor);
    }
    fn blank() -> Option<Self> {
        Some(Self(T::blank()))
    }
}
