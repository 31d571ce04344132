//! A table of the page. Where it is too wide for its place, each row becomes a paragraph, so that no number is cut off.

use crate::html::{each, escape};

/// A table's class is the first of these widths, in pixels, that it fits into.
const WIDTHS: [usize; 7] = [290, 335, 420, 550, 720, 920, 1140];
/// The pixels of a digit in a wide font, and those between two columns.
const LETTER: usize = 9;
const PADDING: usize = 14;
/// A column that has a cell with more letters is wrapped.
const LONG: usize = 24;

#[derive(Clone, Debug)]
pub struct Table {
    caption: String,
    header: Vec<String>,
    /// Each starts with its name.
    rows: Vec<Vec<String>>,
    /// Whether it is shown only when its caption is clicked.
    is_folded: bool,
}

impl Table {
    pub fn new(header: &[impl ToString], rows: Vec<Vec<String>>) -> Self {
        Self {
            caption: String::new(),
            header: header.iter().map(ToString::to_string).collect(),
            rows,
            is_folded: false,
        }
    }

    pub fn captioned(self, caption: impl Into<String>, is_folded: bool) -> Self {
        Self { caption: caption.into(), is_folded, ..self }
    }

    /// About how many pixels it needs.
    fn width(&self) -> usize {
        let letters = |column: usize| {
            // A header wraps between its words, and its letters are bold.
            let words = self.header[column].split(' ').map(|word| word.chars().count() + 1);
            words.chain(self.rows.iter().map(|row| row[column].chars().count().min(LONG))).max().unwrap_or(0)
        };
        (0..self.header.len()).map(|column| LETTER * letters(column) + PADDING).sum::<usize>() - PADDING
    }

    pub fn html(&self) -> String {
        let is_long = |column: usize| self.rows.iter().any(|row| row[column].chars().count() > LONG);
        let classes: Vec<&str> =
            (0..self.header.len()).map(|column| if is_long(column) { " class=\"long\"" } else { "" }).collect();
        let row = |cells: &Vec<String>| {
            let cell = |k: usize| {
                format!("<td data-label=\"{}\"{}>{}</td>", escape(&self.header[k]), classes[k], escape(&cells[k]))
            };
            format!(
                "<tr><th scope=\"row\"{}>{}</th>{}</tr>\n",
                classes[0],
                escape(&cells[0]),
                each(1..cells.len(), cell)
            )
        };
        let caption = escape(&self.caption);
        let table = format!(
            "<div class=\"table\"><table class=\"needs-{}\">{}\n<thead><tr>{}</tr></thead>\n<tbody>\n{}</tbody></table></div>\n",
            WIDTHS.into_iter().find(|&width| self.width() <= width).unwrap_or(WIDTHS[WIDTHS.len() - 1]),
            if self.is_folded || caption.is_empty() { String::new() } else { format!("<caption>{caption}</caption>") },
            each(self.header.iter().zip(&classes), |(label, class)| format!(
                "<th scope=\"col\"{class}>{}</th>",
                escape(label)
            )),
            each(&self.rows, row),
        );
        if self.is_folded { format!("<details><summary>{caption}</summary>\n{table}</details>\n") } else { table }
    }
}

/// The style rules that stack the rows of a table which does not fit.
pub fn narrow_rules() -> String {
    each(WIDTHS, |width| {
        let table = format!(".needs-{width}");
        format!(
            "@container (width < {width}px) {{\n  \
             {table}, {table} :is(caption, tbody) {{ display: block; }} {table} thead {{ display: none; }}\n  \
             {table} tr {{ display: flex; flex-wrap: wrap; gap: 0 16px; padding: 4px 0; border-bottom: 1px solid var(--rule); }}\n  \
             {table} tbody :is(th, td) {{ padding: 0; border: 0; text-align: left; white-space: normal; }}\n  \
             {table} tbody th {{ width: 100%; font-weight: 600; }}\n  \
             {table} td::before {{ content: attr(data-label) \": \"; color: var(--faint); }}\n}}\n"
        )
    })
}
