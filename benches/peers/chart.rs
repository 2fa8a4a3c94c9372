//! Our results on the GPU as SVG: a row for each workload, and a panel of bars for each phase and each limit.

use std::fmt::{Error, Write};

use crate::results::{Comparison, HOW_RECORDED, PHASES, Results, Row, SHARES};

const LEFT: f64 = 190.0;
const TOP: f64 = 62.0;
const PANEL: f64 = 156.0;
const ROW: f64 = 19.0;

/// A speed-up of 1 lies this far into its panel, and each doubling adds this much.
const PAR: f64 = 24.0;
const DOUBLING: f64 = 20.0;

const GAIN: &str = "#2a7ab0";
const LOSS: &str = "#d2552b";
const SHARE: &str = "#7d8790";

fn text(svg: &mut String, [x, y]: [f64; 2], style: &str, words: &str) -> Result<(), Error> {
    writeln!(svg, r#"<text x="{x:.1}" y="{y:.1}"{style}>{words}</text>"#)
}

/// A bar from `x`, which runs left if its length is negative, with a label on its right.
fn bar(svg: &mut String, [x, y]: [f64; 2], length: f64, colour: &str, label: &str) -> Result<(), Error> {
    writeln!(svg, r#"<path d="M{x:.1} {:.1}h{length:.1}" stroke="{colour}" stroke-width="13"/>"#, y - 4.0)?;
    text(svg, [x + length.max(0.0) + 4.0, y], "", label)
}

pub fn draw(results: &Results) -> Result<String, Error> {
    let (comparisons, bold) = (results.comparisons(), r#" font-weight="bold""#);
    let lines: Vec<_> = comparisons.iter().flat_map(Comparison::lines).collect();
    let (width, bottom) = (LEFT + 7.0 * PANEL + 20.0, TOP + lines.len() as f64 * ROW);
    let svg = &mut format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {}\" font-family=\"sans-serif\" font-size=\"11\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n",
        bottom + 30.0
    );
    let start = |panel: usize| LEFT + panel as f64 * PANEL + if panel < PHASES.len() { PAR } else { 0.0 };
    text(svg, [start(0), 18.0], bold, "Speed-up over cuDSS's recorded time, on a scale of doublings")?;
    text(svg, [start(PHASES.len()), 18.0], bold, "Share of the card's limit")?;
    for (panel, title) in PHASES.iter().chain(&SHARES).enumerate() {
        text(svg, [start(panel), 40.0], "", title)?;
        writeln!(svg, r#"<path d="M{} {}V{}" stroke="black"/>"#, start(panel), TOP - 14.0, bottom - 12.0)?;
    }

    for (k, (name, gains, row)) in lines.into_iter().enumerate() {
        let (y, shares) = (TOP + k as f64 * ROW, row.map(Row::shares));
        text(svg, [8.0, y], if shares.is_some() { "" } else { bold }, &name)?;
        for (panel, gain) in gains.into_iter().enumerate() {
            let colour = if gain < 1.0 { LOSS } else { GAIN };
            bar(svg, [start(panel), y], (gain.log2() * DOUBLING).max(-PAR), colour, &format!("{gain:.2}"))?;
        }
        for (panel, share) in (PHASES.len()..).zip(shares.into_iter().flatten()) {
            bar(svg, [start(panel), y], share * 1.1, SHARE, &format!("{share:.1}"))?;
        }
    }
    text(svg, [8.0, bottom + 12.0], r#" fill="dimgray""#, &format!("{} ours include the check.", HOW_RECORDED[0]))?;
    Ok(format!("{svg}</svg>\n"))
}
