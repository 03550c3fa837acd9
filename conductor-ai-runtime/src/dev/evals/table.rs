//! A report, for the terminal.

use std::fmt;

use super::report::{Report, Trial, mean};

const HEADINGS: [&str; 6] = ["case", "passed", "rate", "baseline", "tokens", "seconds"];
const BASELINE: usize = 3;

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all: Vec<&Trial> = self.cases.iter().flat_map(|case| &case.trials).collect();
        let mut rows = vec![HEADINGS.map(str::to_owned).to_vec()];
        rows.extend(
            self.cases
                .iter()
                .map(|case| row(&case.name, &Vec::from_iter(&case.trials), case.pass_rate(), case.baseline)),
        );
        rows.push(row("all", &all, self.pass_rate(), None));
        if self.cases.iter().all(|case| case.baseline.is_none()) {
            for row in &mut rows {
                row.remove(BASELINE);
            }
        }
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
        for row in &rows {
            write!(formatter, "{:1$}", row[0], widths[0])?;
            row.iter()
                .zip(&widths)
                .skip(1)
                .try_for_each(|(cell, &width)| write!(formatter, "  {cell:>width$}"))?;
            writeln!(formatter)?;
        }

        for case in &self.cases {
            for trial in case.trials.iter().filter(|trial| !trial.failures.is_empty()) {
                let run = trial.execution_id.as_ref().map(|id| format!(" in run {id}")).unwrap_or_default();
                writeln!(formatter, "\n{} has failed{run}:", one_line(&case.name))?;
                for failure in &trial.failures {
                    writeln!(
                        formatter,
                        "  - {}: {}",
                        one_line(&failure.evaluator),
                        one_line(&failure.reason)
                    )?;
                }
                trial
                    .transcript
                    .iter()
                    .flat_map(|text| text.lines())
                    .try_for_each(|line| writeln!(formatter, "  | {line}"))?;
            }
        }
        Ok(())
    }
}

/// The tokens and the seconds are those of a mean trial.
#[expect(clippy::cast_precision_loss, reason = "they are shown rounded")]
fn row(name: &str, trials: &[&Trial], rate: f64, baseline: Option<f64>) -> Vec<String> {
    let percent = |rate: f64| format!("{:.0}%", 100.0 * rate);
    vec![
        one_line(name),
        format!("{}/{}", trials.iter().filter(|trial| trial.failures.is_empty()).count(), trials.len()),
        percent(rate),
        baseline.map(percent).unwrap_or_default(),
        format!("{:.0}", mean(trials.iter().map(|trial| trial.usage.total() as f64))),
        format!("{:.1}", mean(trials.iter().map(|trial| trial.seconds))),
    ]
}

/// A model's text could otherwise pass for another line, or redraw the screen.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
