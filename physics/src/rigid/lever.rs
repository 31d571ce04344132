//! How a force between two bodies acts on the degrees of freedom.

use mollifier_real::{Backend, Real, Vec3, branchy};

use super::kinematics::Kinematics;
use super::spatial::Spatial;
use super::tree::Tree;

/// The degrees of freedom that move a body and not another one. Each has its place in a row of a Jacobian.
#[derive(Clone, Debug, Default)]
pub struct Lever {
    body: usize,
    terms: Vec<Term>,
}

#[derive(Clone, Copy, Debug)]
struct Term {
    dof: usize,
    place: usize,
}

impl Lever {
    /// The levers of both bodies.
    pub fn between(tree: &Tree, [first, second]: [usize; 2]) -> [Self; 2] {
        [[first, second], [second, first]].map(|[body, other]| {
            let mut others = tree.chain(other).peekable();
            let mut is_own = |dof: usize| {
                while others.next_if(|&other| other > dof).is_some() {}
                others.peek() != Some(&dof)
            };
            Self {
                body,
                terms: tree.chain(body).take_while(|&dof| is_own(dof)).map(|dof| Term { dof, place: 0 }).collect(),
            }
        })
    }

    /// Gives the levers their places in one row, and returns that row's degrees of freedom, in order.
    pub fn share_row(levers: &mut [&mut Self]) -> Vec<usize> {
        let mut dofs: Vec<usize> = levers.iter().flat_map(|lever| &lever.terms).map(|term| term.dof).collect();
        dofs.sort_unstable();
        dofs.dedup();
        for term in levers.iter_mut().flat_map(|lever| &mut lever.terms) {
            term.place = dofs.partition_point(|&dof| dof < term.dof);
        }
        dofs
    }
}

#[branchy]
impl Lever {
    /// Adds to `row` the generalized force of a `torque`, and of a `force` at a `point` in the world.
    #[inline(never)]
    pub fn apply<B: Backend>(
        &self,
        kinematics: &Kinematics<B>,
        [point, force, torque]: &[Vec3<B>; 3],
        row: &mut [Real<B>],
    ) {
        let mut load = Spatial::force_at(*point - kinematics.origins[self.body], *force);
        load.angular += *torque;
        for term in &self.terms {
            row[term.place] += kinematics.axes[term.dof].dot(&load);
        }
    }
}

/// How fast the length with this row of a Jacobian grows.
#[branchy]
#[inline(never)]
pub fn speed<B: Backend>(dofs: &[usize], row: &[Real<B>], qvel: &[Real<B>]) -> Real<B> {
    let mut sum = Real::<B>::default();
    for (entry, &dof) in row.iter().zip(dofs) {
        sum += entry * qvel[dof];
    }
    sum
}

/// Adds the generalized force of a `force` along such a length.
#[branchy]
#[inline(never)]
pub fn exert<B: Backend>(dofs: &[usize], row: &[Real<B>], force: &Real<B>, sum: &mut [Real<B>]) {
    for (entry, &dof) in row.iter().zip(dofs) {
        sum[dof] += entry * force;
    }
}
