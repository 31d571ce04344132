//! Programs of four inputs, as users would write them. The build script makes a plain `f64` twin of this file.

use mollifier_real::{Backend, Count, Mask, Maybe, Real, Select, branchy};

#[derive(Clone, Copy, Select)]
pub struct Ball<B: Backend> {
    pub x: Real<B>,
    pub v: Real<B>,
    pub bounces: Count<B>,
    pub is_asleep: Mask<B>,
    pub radius: f64,
}

#[branchy]
impl<B: Backend> Ball<B> {
    pub fn bounce(&mut self) {
        self.v *= -0.8;
        self.bounces += 1;
        if self.v.abs() < 0.3 {
            self.is_asleep = true;
            self.v = 0.0;
        }
    }
}

#[branchy]
pub fn rack<B: Backend>(x: &[Real<B>]) -> Vec<Ball<B>> {
    (0..3).map(|i| Ball { x: x[i], v: x[i + 1], bounces: 0, is_asleep: false, radius: 0.1 * i as f64 }).collect()
}

#[branchy]
pub fn score<B: Backend>(balls: &[Ball<B>]) -> Real<B> {
    balls.iter().map(|ball| ball.x + 0.3 * ball.v + ball.bounces as f64 + f64::from(ball.is_asleep)).sum()
}

#[branchy]
pub fn weigh<B: Backend>(numbers: &[Real<B>]) -> Real<B> {
    let mut total = 0.0;
    for (i, number) in numbers.iter().enumerate() {
        total += number * (1.0 + 0.37 * i as f64);
    }
    total
}

#[branchy]
pub fn shift<B: Backend>(numbers: &mut [Real<B>], incoming: Real<B>) {
    numbers.rotate_left(1);
    if incoming < numbers[0] {
        return;
    }
    numbers[0] = incoming;
}

#[derive(Clone, Select)]
pub struct Workspace<B: Backend> {
    pub cells: Vec<Real<B>>,
    pub total: Real<B>,
    pub size: usize,
}

#[branchy]
impl<B: Backend> Workspace<B> {
    pub fn new(x: &[Real<B>]) -> Self {
        Self { cells: x[..4].to_vec(), total: 0.0, size: 4 }
    }

    pub fn score(&self) -> Real<B> {
        weigh(&self.cells) + self.total
    }
}

#[branchy]
pub fn relax<B: Backend>(work: &mut Workspace<B>, level: Real<B>) {
    for i in 1..work.size {
        if work.cells[i] > level {
            work.cells[i] = 0.5 * (work.cells[i - 1] + level);
            work.total += 0.125;
        }
    }
}

#[branchy]
pub fn chains_and_short_circuits<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let is_near = x[0].abs() < 0.5 || 1.0 <= x[1];
    if is_near && !(x[2] == x[3]) {
        x[0] * x[1]
    } else if x[2] != 0.0 && 1.0 / x[2] > 2.0 {
        -3.0
    } else {
        x[3]
    }
}

#[branchy]
pub fn flags_and_counters<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let (mut is_on, mut level) = (false, 0.3);
    let mut switches = 0u32;
    for step in 0..12 {
        if is_on && level > x[0] || !is_on && level < x[1] {
            is_on = !is_on;
            switches += 1;
        }
        level += if is_on { 0.4 } else { -0.3 } + 0.01 * step as f64;
    }
    level + switches as f64 + (switches / 2) as f64 * x[2] + (x[3] * 3.0) as i32 as f64 + (x[3] * 3.0) as usize as f64
}

#[branchy]
pub fn rack_of_balls<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let mut balls = rack(x);
    for _ in 0..8 {
        if balls.iter().all(|ball| ball.is_asleep) {
            break;
        }
        for ball in &mut balls {
            ball.x += 0.4 * ball.v;
            if ball.x.abs() > 1.5 - ball.radius {
                ball.bounce();
            }
        }
        for j in 1..balls.len() {
            let (before, after) = balls.split_at_mut(j);
            for other in before.iter_mut() {
                if (other.x - after[0].x).abs() < other.radius + after[0].radius {
                    std::mem::swap(&mut other.v, &mut after[0].v);
                }
            }
        }
    }
    score(&balls)
}

#[branchy]
pub fn workspace_under_a_loop<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let (mut work, mut level) = (Workspace::new(x), x[0]);
    while work.score() > 0.0 && level > -2.0 {
        relax(&mut work, level);
        if x[1] > 0.0 {
            work.cells.iter_mut().for_each(|cell| *cell -= 0.1);
        } else if x[2] > 1.0 {
            work.cells.fill(0.0);
        }
        level -= 0.5;
    }
    work.score()
}

#[branchy]
fn smaller_root<B: Backend>(b: Real<B>, c: Real<B>) -> Option<Real<B>> {
    let discriminant = b * b - c;
    if discriminant < 0.0 {
        return None;
    }
    let root = -b - discriminant.sqrt();
    if root > -1.0 { Some(root) } else { None }
}

#[branchy]
fn or_zero<B: Backend>(option: Maybe<B, Real<B>>) -> Real<B> {
    option.map(|value| value * value).unwrap_or(0.0)
}

#[branchy]
pub fn options<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let mut first: Option<(Real<B>, Count<B>)> = None;
    for i in 0..3 {
        let Some(root) = smaller_root(x[i], x[i + 1]) else { continue };
        first = match first {
            Some((time, index)) => Some(if root < time { (root, i as i64) } else { (time, index) }),
            None => Some((root, i as i64)),
        };
    }
    if let Some((time, _)) = &mut first {
        *time += or_zero(smaller_root(x[3], x[0]));
    }
    if let Some((time, index)) = first
        && time > 0.0
    {
        time + index as f64
    } else {
        f64::from(first.is_some())
    }
}

#[branchy]
pub fn labelled_jumps<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let mut total = x[0];
    'rows: for i in 0..4 {
        for j in 0..4 {
            match (i + j) % 3 {
                0 if i > 0 => continue,
                1 => {
                    if x[j] > total {
                        continue 'rows;
                    }
                }
                _ => total += 0.3 * x[j],
            }
            if total < -2.0 {
                break 'rows;
            } else if total > 2.5 {
                return total * total;
            }
        }
        total -= 0.1;
    }
    let mut step = x[1].abs() + 0.1;
    let last = loop {
        step *= 2.0;
        if step > 3.0 {
            break step;
        }
    };
    total + last
}

#[branchy]
pub fn plain_state_stays_plain<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let (mut path, mut n) = (Vec::new(), 0);
    for i in 0..10 {
        if i == 4 {
            break;
        }
        n += 1;
        path.push(x[i]);
    }
    if x[0] < -1.0 {
        return 1.0;
    }
    n -= 1;
    path.push(x[n]);
    if x[1] > 0.0 {
        let mut order = vec![2, 0, 1];
        order.sort();
        let mut k = 0;
        k += order[2];
        path[k] = 0.0;
    }
    while let Some(entry) = path.pop() {
        n += 1;
        path.iter_mut().for_each(|other| *other += entry * 0.25);
        if path.len() == 2 {
            break;
        }
    }
    weigh(&path) + n as f64
}

#[branchy]
pub fn arrays_tuples_and_closures<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let relu = |value: Real<B>| if value > 0.0 { value } else { 0.0 };
    let (low, high) = if x[0] < x[1] { (x[0], x[1]) } else { (x[1], 2.0) };
    let mut due = [0.0; 5];
    for day in 0..3 {
        if relu(x[day]) < high {
            due[day + 2] += low;
            (due[0], due[1]) = (due[1], due[day + 2]);
        }
    }
    let chosen = if x[3] > 0.0 { [x[0], x[1]] } else { [x[2], x[3]] };
    let cap = 0.75f64;
    weigh(&due) + weigh(&chosen) + cap.min(x[2])
}

#[branchy]
fn last_below<B: Backend>(numbers: &[Real<B>], limit: Real<B>) -> Real<B> {
    assert!(limit > 0.0, "the limit must be positive");
    let mut power = limit;
    while power < 4.0 {
        power *= 2.0;
    }
    numbers[3] * power
}

/// A callee must neither loop nor panic for the samples that its caller has masked off.
#[branchy]
pub fn nothing_leaks_from_an_arm_not_taken<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let root = x[0].sqrt();
    let mut total = if x[0] > 0.0 { root * root * root } else { 0.0 };
    if x[1] > 0.01 {
        total += last_below(x, x[1]);
    }
    total + if x[3] < 100.0 { x[3] } else { unreachable!() }
}

#[branchy]
pub fn steps_of_whole_numbers<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let y = x[0] * 3.0;
    y.floor()
        + 2.0 * y.ceil()
        + 4.0 * y.round()
        + 8.0 * y.trunc()
        + y.fract()
        + x[1].signum()
        + y % 0.7
        + y.rem_euclid(x[2].abs() + 0.1)
        + x[3].copysign(x[1])
        + x[3].powi(2)
}

#[branchy]
fn advance<B: Backend>(ball: &mut Ball<B>) -> Real<B> {
    ball.x += 0.5;
    ball.x
}

#[branchy]
pub fn conditions_that_write<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let mut balls = rack(x);
    while advance(&mut balls[0]) < 1.0 {
        balls[1].v += 1.0;
    }
    if x[3] > 0.0 && advance(&mut balls[2]) > 0.0 {
        let last = &mut balls[2];
        last.bounce();
    }
    score(&balls)
}

#[derive(Clone, Copy, Select)]
struct History<B: Backend> {
    recent: [Real<B>; 2],
    pair: (Real<B>, Count<B>),
}

#[branchy]
pub fn patterns_and_constants<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let mut history = History { recent: [0.0; 2], pair: (1.5, 0) };
    let mode = 1 + (x[0] * 2.0) as i64;
    if (-0.5..1.0).contains(&x[1]) {
        history.pair.1 = mode;
    }
    match history.pair.1 {
        0 => history.recent[0] = x[2],
        1 | 2 if x[3] > 0.0 => return x[3],
        -2..=1 => history.recent[1] = f64::max(x[2], 0.25),
        other => history.pair.0 = other as f64,
    }
    let corner = match (x[2] > 0.0, x[3] > 0.5) {
        (true, true) => x[0],
        (true, _) => 2.0,
        (false, is_high) => f64::from(is_high),
    };
    let least = x[..4].iter().fold(f64::INFINITY, |least, &entry| least.min(entry));
    let root = (x[1] > 0.1).then_some(x[1]).map_or(0.5, |entry| entry.sqrt());
    weigh(&history.recent) + history.pair.0 + corner + least + root + x[0].to_radians()
}

#[derive(Clone, Copy, Select)]
struct Alarm<B: Backend> {
    raised: Maybe<B, Real<B>>,
    limit: Option<f64>,
}

#[branchy]
pub fn options_in_fields<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let mut alarms = [
        Alarm { raised: None, limit: Some(0.5) },
        Alarm { raised: Some(x[3]), limit: None },
        Alarm { raised: Some(2.0), limit: Some(-0.5) },
    ];
    for i in 0..alarms.len() {
        if x[i] > alarms[i].limit.unwrap_or(0.0) {
            alarms[i].raised = Some((1.0 + i as f64).into());
        } else if x[3] > 0.5 {
            alarms[i].raised = None;
        }
    }
    alarms.iter().map(|alarm| or_zero(alarm.raised)).sum()
}

/// These writes are merged inside their arms, which a GPU may skip.
#[branchy]
pub fn indexed_writes_leave_their_arms<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let (mut cells, mut copy, mut balls) = ([x[0], x[1], x[2]], [x[3], x[3], x[3]], rack(x));
    let mut long = vec![x[1]; 70];
    for lap in 0..6 {
        if cells[lap % 3] > -0.5 {
            cells[0] -= 0.25;
            if x[1] > cells[0] {
                cells[1] += cells[0];
                cells[1] *= 0.5;
                balls[lap % 3].bounce();
                copy = cells;
                copy[1] += 1.0;
                cells[1] -= x[3];
            }
            cells[1] += 0.125;
            copy[0] = cells[1];
        }
        if balls[0].is_asleep {
            balls[0].is_asleep = false;
            balls[1].x += 1.0;
        }
    }
    if x[2] > 0.0 {
        for i in 1..long.len() {
            long[i] += 0.1 * long[i - 1];
        }
    }
    weigh(&cells) + weigh(&copy) + score(&balls) + 0.01 * weigh(&long)
}

/// Samples disagree on a plain field here, so they must be run one at a time.
#[branchy]
pub fn plain_fields_that_diverge<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let balls = rack(x);
    let nearest = if balls[0].x < balls[2].x { balls[0] } else { balls[2] };
    nearest.x + nearest.radius
}
