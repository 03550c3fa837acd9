//! The figures, as a table and as a chart.

use anyhow::Result;
use plotters::prelude::*;

use crate::contestant::{COLUMNS, Contestant, HOSTED, OURS};

/// What our figure must do.
#[derive(Clone, Copy)]
pub enum Target {
    /// As a multiple of the least figure of these peers.
    AtMost(f64, &'static [Contestant]),
    /// As a multiple of the greatest.
    AtLeast(f64, &'static [Contestant]),
    /// As the figure itself.
    UpTo(f64),
}

/// One measure, with all of its samples.
pub struct Row {
    title: &'static str,
    /// Each with the contestant that it is for.
    targets: Vec<(Contestant, Target)>,
    samples: Vec<(Contestant, f64)>,
}

impl Row {
    pub fn new(title: &'static str, target: Target) -> Self {
        Self { title, targets: vec![(OURS, target)], samples: Vec::new() }
    }

    /// With a target for the hosted model alone.
    pub fn of_hosted(title: &'static str, target: Target) -> Self {
        Self { title, targets: vec![(HOSTED, target)], samples: Vec::new() }
    }

    /// Adds a target for the hosted model.
    pub fn hosted(mut self, target: Target) -> Self {
        self.targets.insert(0, (HOSTED, target));
        self
    }

    pub fn add(&mut self, contestant: Contestant, sample: f64) {
        self.samples.push((contestant, sample));
    }

    fn median(&self, of: Contestant) -> Option<f64> {
        let mut own: Vec<f64> =
            self.samples.iter().filter(|(who, _)| *who == of).map(|(_, sample)| *sample).collect();
        own.sort_by(f64::total_cmp);
        own.get(own.len() / 2).copied()
    }

    fn verdicts(&self) -> String {
        self.targets.iter().map(|(who, target)| self.verdict(*who, *target)).collect::<Vec<_>>().join(". ")
    }

    fn verdict(&self, who: Contestant, target: Target) -> String {
        let ours = self.median(who).unwrap_or(f64::NAN);
        let ratios =
            |peers: &'static [Contestant]| peers.iter().filter_map(|peer| Some(ours / self.median(*peer)?));
        let (text, is_met) = match target {
            Target::AtMost(limit, peers) => {
                let ratio = ratios(peers).fold(f64::NAN, f64::max);
                (format!("{ratio:.2} times; at most {limit}"), ratio <= limit)
            }
            Target::AtLeast(limit, peers) => {
                let ratio = ratios(peers).fold(f64::NAN, f64::min);
                (format!("{ratio:.2} times; at least {limit}"), ratio >= limit)
            }
            Target::UpTo(limit) => (format!("at most {limit}"), ours <= limit),
        };
        format!("{}: {text}: {}", who.name, if is_met { "met" } else { "**not met**" })
    }
}

pub fn figure(value: f64) -> String {
    if value < 20.0 { format!("{value:.1}") } else { format!("{value:.0}") }
}

pub fn print(rows: &[Row]) {
    println!("| Measure | {} | Target |", COLUMNS.map(|contestant| contestant.name).join(" | "));
    println!("|{}", "---|".repeat(COLUMNS.len() + 2));
    for row in rows {
        let cells = COLUMNS.map(|contestant| row.median(contestant).map(figure).unwrap_or_default());
        println!("| {} | {} | {} |", row.title, cells.join(" | "), row.verdicts());
    }
}

/// One panel of bars for each row that compares.
pub fn draw(rows: &[Row], path: &str) -> Result<()> {
    const BAR: i32 = 18;
    const LONGEST: f64 = 230.0;
    let rows: Vec<&Row> = rows.iter().filter(|row| !matches!(row.targets[0].1, Target::UpTo(_))).collect();
    let lines = rows.len().div_ceil(2).max(1);
    let root = SVGBackend::new(path, (860, 176 * u32::try_from(lines)?)).into_drawing_area();
    root.fill(&WHITE)?;
    for (row, panel) in rows.iter().zip(root.split_evenly((lines, 2))) {
        let better = if matches!(row.targets[0].1, Target::AtLeast(..)) { "more" } else { "less" };
        panel.draw(&Text::new(
            format!("{} ({better} is better)", row.title),
            (10, 10),
            ("sans-serif", 16),
        ))?;
        let bars: Vec<_> = COLUMNS.into_iter().filter_map(|who| Some((who, row.median(who)?))).collect();
        let greatest = bars.iter().map(|(_, value)| *value).fold(f64::MIN_POSITIVE, f64::max);
        for (line, (who, value)) in (0..).zip(bars) {
            let (top, end) = (34 + line * BAR, 131 + (value / greatest * LONGEST) as i32);
            let colour =
                if [HOSTED, OURS].contains(&who) { RGBColor(200, 80, 20) } else { RGBColor(150, 155, 160) };
            panel.draw(&Text::new(who.name, (10, top + 2), ("sans-serif", 15)))?;
            panel.draw(&Rectangle::new([(130, top), (end, top + BAR - 4)], colour.filled()))?;
            panel.draw(&Text::new(figure(value), (end + 6, top + 2), ("sans-serif", 15)))?;
        }
    }
    Ok(root.present()?)
}
