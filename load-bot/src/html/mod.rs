//! Reports as one HTML file, with no scripts and nothing to fetch. Every text given is escaped.

mod plot;

use std::path::Path;

pub use self::plot::Plot;
use crate::Error;

/// A report, built from the top down.
#[derive(Debug, Clone)]
pub struct Page {
    title: String,
    body: String,
}

impl Page {
    /// Starts with a heading and a line under it.
    pub fn new(title: &str, subtitle: &str) -> Self {
        let (title, subtitle) = (escape(title), escape(subtitle));
        Self { body: format!("<h1>{title}</h1>\n<p class=lead>{subtitle}</p>\n"), title }
    }

    /// Adds what went wrong, or else `all_well`.
    pub fn verdict(&mut self, faults: &[String], all_well: &str) {
        if faults.is_empty() {
            self.body += &format!("<p class=good>{}</p>\n", escape(all_well));
        }
        self.body
            .extend(faults.iter().map(|fault| format!("<p class=bad>{}</p>\n", escape(fault))));
    }

    /// Adds a row of headline figures, each a name, a value and a unit.
    pub fn figures(&mut self, figures: &[(&str, f64, &str)]) {
        let tile = |&(name, value, unit): &(&str, f64, &str)| {
            let (name, value, unit) = (escape(name), number(value), escape(unit));
            format!("<div><dt>{name}</dt><dd>{value} <small>{unit}</small></dd></div>")
        };
        self.body += &format!("<dl>{}</dl>\n", figures.iter().map(tile).collect::<String>());
    }

    /// Adds plots, side by side where there is room.
    pub fn plots(&mut self, plots: &[Plot]) {
        let plots: String = plots.iter().map(Plot::to_html).collect();
        self.body += &format!("<div class=plots>{plots}</div>\n");
    }

    /// Adds a table. Columns of numbers are aligned to the right.
    pub fn table(&mut self, title: &str, heads: &[&str], rows: &[Vec<String>]) {
        let is_number =
            |text: &String| text.starts_with(|c: char| c.is_ascii_digit() || "-–".contains(c));
        let cell = |tag: &str, column: usize, text: &str| {
            let is_numeric = rows.iter().all(|row| row.get(column).is_some_and(is_number));
            format!("<{tag}{}>{}</{tag}>", if is_numeric { " class=n" } else { "" }, escape(text))
        };
        self.body += &format!("<section><h2>{}</h2><table><tr>", escape(title));
        self.body.extend(heads.iter().enumerate().map(|(at, head)| cell("th", at, head)));
        for row in rows {
            self.body += "</tr>\n<tr>";
            self.body.extend(row.iter().enumerate().map(|(at, text)| cell("td", at, text)));
        }
        self.body += "</tr></table></section>\n";
    }

    /// Adds text as it is laid out, folded away under its title.
    pub fn listing(&mut self, title: &str, text: &str) {
        let (title, text) = (escape(title), escape(text));
        self.body += &format!("<details><summary>{title}</summary><pre>{text}</pre></details>\n");
    }

    /// Writes the whole document.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let (Self { title, body }, style) = (self, include_str!("style.css"));
        let html = format!(
            "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
             <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{style}</style>\n<main>\n{body}</main>\n</html>\n"
        );
        std::fs::write(path, html).map_err(|cause| Error::in_file(path, cause))
    }
}

/// A figure for a person: three digits, or the whole number with its thousands marked.
pub fn number(value: f64) -> String {
    if !value.is_finite() {
        return "–".into();
    }
    if value.abs() < 100.0 {
        let decimals = (2.0 - value.abs().log10().floor()).clamp(1.0, 6.0) as usize;
        return format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').into();
    }
    let mut text = format!("{:.0}", value.abs());
    (1..text.len()).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
    if value < 0.0 { format!("-{text}") } else { text }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_short_and_grouped() {
        let values = [0.0, 0.05, 5.678, 20.0, 99.99, 1000.0, -1234567.8, f64::NAN];
        assert_eq!(
            values.map(number),
            ["0", "0.05", "5.68", "20", "100", "1,000", "-1,234,568", "–"]
        );
    }

    #[test]
    fn no_text_becomes_markup() {
        let text = "<b a=\"&";
        let mut page = Page::new(text, text);
        page.verdict(&[], text);
        page.verdict(&[text.into()], "");
        page.figures(&[(text, 1.0, text)]);
        page.plots(&[Plot::new(text, text, text).shade(0.0..1.0, text).line(text, [(1.0, 1.0)])]);
        page.table(text, &[text], &[vec![text.into()]]);
        page.listing(text, text);
        assert!(!(page.body.clone() + &page.title).contains("<b "));
        assert!(page.body.matches("&lt;b a=&quot;&amp;").count() >= 16);
    }
}
