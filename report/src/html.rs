//! The page around the charts.

use mollifier::{Error, Result};

use crate::chart::{Chart, Layout, Swatch};
use crate::html_table::{self, Table};
use crate::words::in_words;
use crate::{style, svg};

/// A word, and what it means or holds.
pub type Term = (&'static str, String);

#[derive(Clone, Debug, Default)]
pub struct Section {
    name: String,
    pub description: String,
    /// The settings, and the reference.
    pub facts: Vec<Term>,
    pub figures: Vec<Figure>,
    /// What is missing or in doubt.
    pub notes: Vec<String>,
    /// The HTML of a section that was restored without its figures' data.
    markup: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Figure {
    /// Its name in a file's name.
    pub kind: &'static str,
    pub title: &'static str,
    /// What it shows, computed from its data.
    pub sentence: String,
    pub charts: Vec<Chart>,
    pub legend: Vec<(Swatch, String)>,
    /// A page to show in a frame.
    pub player: Option<String>,
    pub tables: Vec<Table>,
    pub terms: Vec<Term>,
}

impl Figure {
    pub fn new(kind: &'static str, title: &'static str, sentence: String, charts: Vec<Chart>) -> Self {
        Self { kind, title, sentence, charts, ..Self::default() }
    }
}

impl Section {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// Its name, and its HTML as the section with this number.
    pub fn rendered(&self, number: usize) -> (String, String) {
        (self.name.clone(), section((number, self)))
    }

    /// The inverse of [`rendered`](Self::rendered), as far as the page goes.
    pub fn from_rendered((name, markup): (String, String)) -> Self {
        Self { markup: Some(markup), ..Self::new(&name) }
    }

    /// Turns a failure into a note about `what` is missing, unless the user cancelled.
    pub fn attempt<T>(&mut self, what: &str, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => return Ok(Some(value)),
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => self.notes.push(format!("{what} had to be left out: {error}.")),
        }
        Ok(None)
    }
}

/// Text for an element or an attribute. A control character, which an SVG file may not hold, is replaced.
pub fn escape(text: &str) -> String {
    let text = text.replace(|letter: char| letter < ' ' && !"\t\n\r".contains(letter), "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;").replace('\'', "&#39;")
}

pub fn each<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    items.into_iter().map(show).collect()
}

/// The markup within an element, or nothing if it is empty.
fn wrapped(tag: &str, attributes: &str, markup: &str) -> String {
    if markup.is_empty() { String::new() } else { format!("<{tag}{attributes}>{markup}</{tag}>\n") }
}

fn terms(terms: &[Term]) -> String {
    wrapped(
        "dl",
        "",
        &each(terms, |(word, meaning)| format!("<div><dt>{word}:</dt> <dd>{}</dd></div>\n", escape(meaning))),
    )
}

fn figure(figure: &Figure) -> String {
    let Figure { kind, title, sentence, charts, legend, player, tables, .. } = figure;
    let class = match &charts[..] {
        [first, ..] if first.layout == Layout::Panel => "panels",
        [_] => "single",
        _ => "row",
    };
    let entry =
        |(swatch, words): &(Swatch, String)| format!("<span>{}{}</span>\n", svg::swatch(*swatch), escape(words));
    let chart = |chart: &Chart| wrapped("div", " class=\"chart\"", &svg::chart(chart, title));
    let frame = |page: &String| {
        format!("<iframe title=\"{title}\" sandbox=\"allow-scripts\" srcdoc=\"{}\"></iframe>\n", escape(page))
    };
    let parts = [
        format!("\n<figcaption><h3>{title}</h3><p>{}</p></figcaption>\n", escape(sentence)),
        wrapped("div", " class=\"charts\"", &each(charts, chart)),
        wrapped("div", " class=\"legend\"", &each(legend, entry)),
        each(player, frame),
        each(tables, Table::html),
        terms(&figure.terms),
    ];
    wrapped("figure", &format!(" class=\"{class} {kind}\""), &parts.concat())
}

fn section((number, section): (usize, &Section)) -> String {
    if let Some(markup) = &section.markup {
        return markup.clone();
    }
    let notes = wrapped("ul", "", &each(&section.notes, |note| wrapped("li", "", &escape(note))));
    let parts = [
        format!("\n<h2>{}</h2>\n", escape(&section.name)),
        wrapped("p", "", &escape(&section.description)),
        terms(&section.facts),
        wrapped("div", " class=\"figures\"", &each(&section.figures, figure)),
        if notes.is_empty() { notes } else { format!("<h3>Notes</h3>\n{notes}") },
    ];
    wrapped("section", &format!(" id=\"section-{number}\""), &parts.concat())
}

/// A whole page, in the reader's light or dark theme.
pub fn document(title: &str, style: &str, body: &str) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{}</title>\n<style>\n{}{style}</style>\n</head>\n<body>\n{body}</body>\n</html>\n",
        escape(title),
        include_str!("theme.css"),
    )
}

pub fn page(sections: &[Section]) -> String {
    let link =
        |(number, section): (usize, &Section)| format!("<a href=\"#section-{number}\">{}</a>", escape(&section.name));
    let title = match sections {
        [] => "An empty mollifier report".to_owned(),
        _ => format!("{}: a mollifier report", in_words(sections.iter().map(|section| section.name.clone()))),
    };
    let body = format!(
        "<h1>{}</h1>\n<p>A gradient here is that of the loss smoothed by noise of scale σ. Values of the loss are unsmoothed. A cost \
         counts evaluations, plus 3 for each derivative. The estimator named crisp is plain automatic differentiation. \
         Point at a marker to see its value. Markers that would hide each other stand side by side.</p>\n{}{}<footer>Written by mollifier {}.</footer>\n",
        escape(&title),
        if sections.len() > 1 { wrapped("nav", "", &each((1..).zip(sections), link)) } else { String::new() },
        each((1..).zip(sections), section),
        env!("CARGO_PKG_VERSION"),
    );
    document(&title, &[include_str!("page.css"), &html_table::narrow_rules(), &style::dark_rules()].concat(), &body)
}
