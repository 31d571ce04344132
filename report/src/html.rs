//! The page around the charts. All text is escaped here, and nowhere else.

use std::fmt;

use mollifier::{Error, Result};

use crate::chart::{self, Chart};

#[derive(Clone, Debug)]
pub struct Section {
    name: String,
    introduction: String,
    /// The table of the conditions that jump, with its header.
    pub conditions: Vec<Vec<String>>,
    pub figures: Vec<Figure>,
    /// What is missing or in doubt.
    pub notes: Vec<String>,
    /// The HTML of a section that was restored without its figures' data.
    markup: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Figure {
    /// Its name in a file's name.
    pub kind: &'static str,
    pub title: &'static str,
    /// What it shows, computed from its data.
    pub sentence: String,
    pub charts: Vec<Chart>,
    /// Rows of cells, of which the first is the header.
    pub table: Vec<Vec<String>>,
}

impl Section {
    pub fn new(name: &str, introduction: String) -> Self {
        Self {
            name: name.to_owned(),
            introduction,
            conditions: Vec::new(),
            figures: Vec::new(),
            notes: Vec::new(),
            markup: None,
        }
    }

    /// Its name, and its HTML as the section with this number.
    pub fn rendered(&self, number: usize) -> (String, String) {
        (self.name.clone(), section((number, self)))
    }

    /// The inverse of [`rendered`](Self::rendered), as far as the page goes.
    pub fn from_rendered((name, markup): (String, String)) -> Self {
        Self { markup: Some(markup), ..Self::new(&name, String::new()) }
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

/// A number to three significant digits, or to the precision that is asked for.
pub struct Short(pub f64);

impl fmt::Display for Short {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rounded: f64 = format!("{:.*e}", f.precision().unwrap_or(3) - 1, self.0).parse().unwrap_or(self.0);
        match rounded.abs() {
            size if size.is_nan() => f.write_str("absent"),
            0.0 => f.write_str("0"),
            0.001..1e6 => write!(f, "{rounded}"),
            _ => write!(f, "{rounded:e}"),
        }
    }
}

impl fmt::Debug for Short {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// "1 input", "2 inputs".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "a, b and c".
pub fn in_words(items: impl IntoIterator<Item = String>) -> String {
    match &items.into_iter().collect::<Vec<_>>()[..] {
        [] => "none".to_owned(),
        [one] => one.clone(),
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
    }
}

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;").replace('\'', "&#39;")
}

fn each<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    items.into_iter().map(show).collect()
}

fn table(rows: &[Vec<String>]) -> String {
    let Some((header, body)) = rows.split_first() else { return String::new() };
    let row = |cells: &[String], tag: &str| {
        format!("<tr>{}</tr>\n", each(cells, |cell| format!("<{tag}>{}</{tag}>", escape(cell))))
    };
    format!(
        "<div class=\"table\"><table>\n{}{}</table></div>\n",
        row(header, "th"),
        each(body, |cells| row(cells, "td"))
    )
}

fn figure(Figure { title, sentence, charts, table: rows, .. }: &Figure) -> String {
    let title = escape(title);
    let sentence = escape(sentence);
    format!(
        "<figure class=\"across-{}\">\n<figcaption><h3>{title}</h3><p>{sentence}</p></figcaption>\n\
         <div class=\"charts\" role=\"img\" aria-label=\"{title}\">\n{}</div>\n{}</figure>\n",
        chart::columns(charts),
        each(charts, Chart::svg),
        table(rows),
    )
}

fn section((number, section): (usize, &Section)) -> String {
    if let Some(markup) = &section.markup {
        return markup.clone();
    }
    let notes = each(&section.notes, |note| format!("<li>{}</li>\n", escape(note)));
    format!(
        "<section id=\"section-{number}\">\n<h2>{}</h2>\n<p>{}</p>\n{}<div class=\"figures\">\n{}</div>\n{}</section>\n",
        escape(&section.name),
        escape(&section.introduction),
        table(&section.conditions),
        each(&section.figures, figure),
        if notes.is_empty() { notes } else { format!("<h3>Notes</h3>\n<ul>\n{notes}</ul>\n") },
    )
}

pub fn page(sections: &[Section]) -> String {
    let link =
        |(number, section): (usize, &Section)| format!("<a href=\"#section-{number}\">{}</a>", escape(&section.name));
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>mollifier report</title>\n<style>\n{}</style>\n</head>\n<body>\n<h1>mollifier report</h1>\n\
         <p>A gradient here is that of the loss smoothed by noise of scale σ. A cost counts evaluations, plus 3 for \
         each derivative. The estimator named crisp is plain automatic differentiation.</p>\n\
         <nav>{}</nav>\n{}<footer>Written by mollifier {}.</footer>\n</body>\n</html>\n",
        include_str!("page.css"),
        each((1..).zip(sections), link),
        each((1..).zip(sections), section),
        env!("CARGO_PKG_VERSION"),
    )
}
