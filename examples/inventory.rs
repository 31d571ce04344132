//! An (s, S) inventory with random demand and lead times: when stock falls below s, order up to S.

use mollifier::{Backend, Context, Count, Loss, Mask, Objective, Program, Real, Select, Smoothing, branchy};

/// The standard deviation of the perturbation of each input.
pub const SIGMA: f64 = 2.0;

const DAYS: usize = 40;
const ORDER_COST: f64 = 20.0;
const HOLDING_COST: f64 = 0.2;
const SHORTAGE_COST: f64 = 5.0;

#[derive(Clone, Copy, Select)]
struct Store<B: Backend> {
    stock: Real<B>,
    on_order: Real<B>,
    is_waiting: Mask<B>,
    days_left: Count<B>,
}

#[branchy]
impl<B: Backend> Store<B> {
    fn order(&mut self, amount: Real<B>, lead_time: Count<B>) {
        self.on_order = amount;
        self.days_left = lead_time;
        self.is_waiting = true;
    }

    fn receive(&mut self) {
        if self.is_waiting {
            self.days_left -= 1;
            if self.days_left == 0 {
                self.stock += self.on_order;
                self.is_waiting = false;
            }
        }
    }

    /// Returns the demand that was not met.
    fn sell(&mut self, demand: Real<B>) -> Real<B> {
        let sold = demand.min(self.stock);
        self.stock -= sold;
        demand - sold
    }
}

struct Inventory<'a> {
    /// The mean demand on each day of the week.
    mean_demand: &'a [f64],
}

#[branchy]
impl Objective for Inventory<'_> {
    fn is_noisy(&self) -> bool {
        true
    }

    fn eval<B: Backend>(&self, x: &[Real<B>], cx: &Context<B>, out: &mut [Real<B>]) {
        let (reorder_below, order_up_to) = (x[0], x[1]);
        let mut store = Store { stock: x[2], on_order: 0.0, is_waiting: false, days_left: 0 };
        let mut cost = 0.0;
        for &mean in self.mean_demand.iter().cycle().take(DAYS) {
            // Drawn every day, needed or not, so that the draws of paired samples stay in step.
            let demand = mean * cx.exponential(1.0);
            let lead_time = 1 + (4.0 * cx.uniform()) as usize;

            store.receive();
            cost += SHORTAGE_COST * store.sell(demand);
            if !store.is_waiting && store.stock < reorder_below {
                store.order(order_up_to - store.stock, lead_time);
                cost += ORDER_COST;
            }
            cost += HOLDING_COST * store.stock;
        }
        out[0] = cost;
    }
}

/// The cost of orders, storage and lost sales.
pub fn loss() -> impl Loss {
    Program::new(Inventory { mean_demand: &[4.0, 4.0, 5.0, 5.0, 7.0, 8.0, 2.0] })
}

/// s, S and the starting stock.
pub fn point() -> Vec<f64> {
    vec![12.0, 22.0, 7.0]
}

/// Prints the smoothed cost and its gradient.
pub fn main() -> mollifier::Result<()> {
    println!("{}", Smoothing::gaussian(SIGMA).samples(4096).estimate(&loss(), &point())?);
    Ok(())
}
