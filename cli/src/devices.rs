//! What this machine has to run losses on.

use std::io::Write;

use mollifier::Width;
use mollifier::internal::Threads;
use mollifier::internal::gpu::{Driver, Nvrtc, Properties, Search, Toolchain};
use serde_json::{Value, json};

use crate::Failure;

struct Card {
    properties: Properties,
    toolchain: Result<Toolchain, String>,
}

/// All that was found. An error says what is missing, and what to install.
struct Survey {
    driver: Result<Driver, String>,
    /// If the driver shows no GPU, the one entry says so.
    cards: Vec<Result<Card, String>>,
    /// In the order of the search. If there is none, the one entry says so.
    libraries: Vec<Result<Nvrtc, String>>,
}

/// The instruction set's name, and how many samples in `f64` a loss takes at once: two registers of them.
fn lanes() -> (&'static str, usize) {
    match Width::best() {
        Width::Avx512 => ("AVX-512", 16),
        Width::Avx2 => ("AVX2", 8),
        Width::Neon => ("Neon", 4),
        _ => ("scalar", 1),
    }
}

fn lanes_in_f32(lanes: usize) -> usize {
    if lanes == 1 { 1 } else { 2 * lanes }
}

impl Survey {
    fn take() -> Self {
        let search = Search::from_environment();
        let driver = Driver::find();
        let card = |driver: &Driver, index: usize| {
            let properties = driver.properties(index)?;
            Ok(Card { toolchain: search.choose(properties.capability, driver.version), properties })
        };
        let cards_of = |driver: &Driver| (0..driver.cards.max(1)).map(|index| card(driver, index)).collect();
        let cards = driver.as_ref().map_or(Vec::new(), cards_of);
        let mut libraries: Vec<_> = search.libraries().collect();
        if libraries.is_empty() {
            libraries.push(Err(search.advice(&[])));
        }
        Self { driver, cards, libraries }
    }

    fn lines(&self) -> Vec<(String, String)> {
        let (set, lanes) = lanes();
        let threads = Threads::All.count();
        let cpu = format!("{set}; lanes: {lanes} in f64, {} in f32; threads: {threads}", lanes_in_f32(lanes));
        let mut lines = vec![("cpu".to_owned(), cpu)];
        for (index, card) in self.cards.iter().enumerate() {
            let name = format!("cuda:{index}");
            match card {
                Ok(card) => lines.extend([(name, card.description()), (String::new(), card.state())]),
                Err(problem) => lines.push((name, problem.clone())),
            }
        }
        let driver = self.driver.clone().map(|driver| format!("for CUDA {}", driver.version));
        lines.push(("driver".to_owned(), driver.unwrap_or_else(|problem| problem)));
        for library in &self.libraries {
            let found = library.clone().map(|nvrtc| format!("{}, {}", nvrtc.version, nvrtc.path.display()));
            lines.push(("NVRTC".to_owned(), found.unwrap_or_else(|problem| problem)));
        }
        lines
    }

    fn json(&self) -> Value {
        let (set, lanes) = lanes();
        let problem = |problem: &String| json!({ "problem": problem });
        let driver = |driver: &Driver| json!({ "version": driver.version.to_string() });
        let has_cards = self.driver.as_ref().is_ok_and(|driver| driver.cards > 0);
        let cards = self.cards.iter().filter(|_| has_cards).map(|card| card.as_ref().map_or_else(problem, Card::json));
        let libraries = self.libraries.iter().map(|library| library.as_ref().map_or_else(problem, nvrtc_json));
        json!({
            "cpu": {
                "instructions": set,
                "lanes": { "f64": lanes, "f32": lanes_in_f32(lanes) },
                "threads": Threads::All.count(),
            },
            "gpus": cards.collect::<Vec<_>>(),
            "driver": self.driver.as_ref().map_or_else(problem, driver),
            "nvrtc": libraries.collect::<Vec<_>>(),
        })
    }
}

fn nvrtc_json(nvrtc: &Nvrtc) -> Value {
    json!({ "version": nvrtc.version.to_string(), "path": nvrtc.path.to_string_lossy() })
}

impl Card {
    fn description(&self) -> String {
        let Properties { name, capability, memory, multiprocessors, has_watchdog, .. } = &self.properties;
        let gibibytes = *memory as f64 / f64::from(1 << 30);
        let watchdog = if *has_watchdog { ", a display's watchdog" } else { "" };
        format!(
            "{name}: compute capability {capability}, {multiprocessors} multiprocessors, {gibibytes:.1} GiB{watchdog}"
        )
    }

    fn state(&self) -> String {
        match &self.toolchain {
            Ok(Toolchain { nvrtc, target, .. }) => format!("ready: NVRTC {} compiles for {target}", nvrtc.version),
            Err(problem) => format!("not ready: {problem}"),
        }
    }

    fn json(&self) -> Value {
        let Properties { name, capability, memory, multiprocessors, has_watchdog, .. } = &self.properties;
        let mut object = json!({
            "name": name,
            "compute_capability": capability.to_string(),
            "multiprocessors": multiprocessors,
            "memory_bytes": memory,
            "watchdog": has_watchdog,
        });
        match &self.toolchain {
            Ok(toolchain) => object["nvrtc"] = nvrtc_json(&toolchain.nvrtc),
            Err(problem) => object["problem"] = problem.as_str().into(),
        }
        object
    }
}

/// What is missing is no failure.
pub fn run(as_json: bool, out: &mut dyn Write) -> Result<(), Failure> {
    let survey = Survey::take();
    if as_json {
        return Ok(writeln!(out, "{}", survey.json())?);
    }
    for (name, text) in survey.lines() {
        writeln!(out, "{name:8}{text}")?;
    }
    Ok(())
}
