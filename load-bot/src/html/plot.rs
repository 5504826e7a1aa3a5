//! A line plot as inline SVG, coloured by the page's style sheet.

use std::ops::Range;

use super::{escape, number};

const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 250.0;
/// The frame that the lines are drawn in.
const LEFT: f64 = 54.0;
const RIGHT: f64 = WIDTH - 22.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 42.0;
/// The colours in the style sheet.
const COLOURS: usize = 5;

/// Lines over two axes that start at 0. A point that is not finite leaves a gap.
#[derive(Debug, Clone)]
pub struct Plot {
    title: String,
    x_label: String,
    y_label: String,
    is_by_percentile: bool,
    shade: Option<(Range<f64>, String)>,
    lines: Vec<(String, Vec<(f64, f64)>)>,
}

/// Where an axis ends, and its marks.
struct Axis {
    end: f64,
    marks: Vec<(f64, String)>,
}

impl Axis {
    /// About `count` round steps, up to `max` or just past it.
    fn covering(max: f64, count: f64) -> Self {
        let rough = if max > 0.0 { max / count } else { 1.0 };
        let steps = [1.0, 2.0, 5.0, 10.0].map(|it| it * 10f64.powf(rough.log10().floor()));
        let step = steps.into_iter().find(|&step| step >= rough).unwrap_or(rough);
        let marks = (0..=(max / step).ceil().max(1.0) as u32).map(|at| f64::from(at) * step);
        let marks: Vec<_> = marks.map(|at| (at, number(at))).collect();
        Self { end: marks[marks.len() - 1].0, marks }
    }

    /// Ends at `max` itself.
    fn cut_at(mut self, max: f64) -> Self {
        if max > 0.0 {
            self.marks.retain(|mark| mark.0 <= max * 1.0001);
            self.end = max;
        }
        self
    }

    fn of_percentiles() -> Self {
        let marks = [0.0, 50.0, 90.0, 99.0, 99.9, 99.99, 99.999];
        Self { end: 5.0, marks: marks.map(|it| (nines(it), it.to_string())).into() }
    }
}

/// 90% is 1, 99% is 2, and so on.
fn nines(percent: f64) -> f64 {
    -(1.0 - percent / 100.0).log10()
}

impl Plot {
    /// An empty plot.
    pub fn new(title: &str, x_label: &str, y_label: &str) -> Self {
        let [title, x_label, y_label] = [title, x_label, y_label].map(escape);
        Self { title, x_label, y_label, is_by_percentile: false, shade: None, lines: Vec::new() }
    }

    /// One whose x is a percentile, with as much room from 99 to 99.9 as from 90 to 99.
    pub fn by_percentile(title: &str, y_label: &str) -> Self {
        Self { is_by_percentile: true, ..Self::new(title, "percentile", y_label) }
    }

    /// Adds a line.
    pub fn line(mut self, name: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let scale = |(x, y)| (if self.is_by_percentile { nines(x) } else { x }, y);
        let points = points.into_iter().map(scale).collect();
        self.lines.push((escape(name), points));
        self
    }

    /// Greys out a stretch of x.
    pub fn shade(self, stretch: Range<f64>, label: &str) -> Self {
        Self { shade: (!stretch.is_empty()).then(|| (stretch, escape(label))), ..self }
    }

    pub(super) fn to_html(&self) -> String {
        let Self { title, x_label, y_label, .. } = self;
        let points = || self.lines.iter().flat_map(|line| &line.1).filter(|it| is_drawn(it));
        let (x_max, y_max) =
            points().fold((0.0, 0.0), |max: (f64, f64), it| (max.0.max(it.0), max.1.max(it.1)));
        let x_axis =
            if self.is_by_percentile { Axis::of_percentiles() } else { Axis::covering(x_max, 8.0) };
        let (x_axis, y_axis) = (x_axis.cut_at(x_max), Axis::covering(y_max, 5.0));
        let x = |at: f64| LEFT + (RIGHT - LEFT) * (at / x_axis.end).clamp(0.0, 1.0);
        let y = |at: f64| BOTTOM - (BOTTOM - TOP) * (at / y_axis.end).clamp(0.0, 1.0);

        let mut svg = String::new();
        if let Some((stretch, label)) = &self.shade {
            let (left, width, height) =
                (x(stretch.start), x(stretch.end) - x(stretch.start), BOTTOM - TOP);
            svg += &format!(
                r#"<rect x="{left:.1}" y="{TOP}" width="{width:.1}" height="{height}"><title>{label}</title></rect>"#
            );
            if width > 80.0 {
                svg += &text(left + 6.0, TOP + 14.0, "start", label);
            }
        }
        for (at, label) in &y_axis.marks {
            svg += &format!(r#"<path class="rule" d="M{LEFT} {:.1}H{RIGHT}"/>"#, y(*at));
            svg += &text(LEFT - 8.0, y(*at) + 4.0, "end", label);
        }
        for (at, label) in &x_axis.marks {
            svg += &format!(r#"<path class="rule" d="M{:.1} {BOTTOM}v5"/>"#, x(*at));
            svg += &text(x(*at), BOTTOM + 19.0, "middle", label);
        }
        svg += &text((LEFT + RIGHT) / 2.0, HEIGHT - 5.0, "middle", x_label);
        if points().next().is_none() {
            svg += &text((LEFT + RIGHT) / 2.0, (TOP + BOTTOM) / 2.0, "middle", "no samples");
        }
        let mut legend = String::new();
        // In reverse, so that the first line is on top.
        for (at, (name, points)) in self.lines.iter().enumerate().rev() {
            let (colour, mut path) = (at % COLOURS, String::new());
            for run in points.split(|it| !is_drawn(it)).filter(|run| !run.is_empty()) {
                let run: Vec<_> =
                    run.iter().map(|it| format!("{:.1} {:.1}", x(it.0), y(it.1))).collect();
                // The empty stroke at the end makes a lone point a dot.
                path += &format!("M{}h0", run.join(" "));
            }
            svg +=
                &format!(r#"<path class="line c{colour}" d="{path}"><title>{name}</title></path>"#);
            legend.insert_str(0, &format!("<span><i class=c{colour}></i>{name}</span>"));
        }
        format!(
            "<figure><figcaption><h2>{title} <small>{y_label}</small></h2>{legend}</figcaption>\
             <svg viewBox=\"0 0 {WIDTH} {HEIGHT}\" role=\"img\" aria-label=\"{title}\">{svg}</svg></figure>\n"
        )
    }
}

fn is_drawn(point: &(f64, f64)) -> bool {
    point.0.is_finite() && point.1.is_finite()
}

fn text(x: f64, y: f64, anchor: &str, escaped: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{escaped}</text>"#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_land_on_round_axes_and_a_missing_one_leaves_a_gap() {
        let points = [(0.0, 0.0), (1.0, 50.0), (2.0, f64::NAN), (4.0, 93.0)];
        let html = Plot::new("", "", "").line("", points).to_html();
        assert!(html.contains("M54.0 208.0 175.0 109.0h0M538.0 23.9h0"), "{html}");
        assert!(html.contains(">100</text>") && !html.contains("NaN"));
        assert!(Plot::by_percentile("", "").line("", []).to_html().contains("no samples"));
    }
}
