//! What callers are shown of what models write.

use std::sync::Arc;

use conductor_ai::ModelReply;
use regex::NoExpand;

use super::pattern::{Next, Pattern};
use super::program::Judge;
use super::{Env, Link, Run, View};
use crate::journal::Id;

/// With its replacement. Without one, it refuses.
type Rule = (Arc<Pattern>, Option<String>);

/// Keeps from a caller what output guardrails would keep from an answer, in the text that they have not judged: that
/// beside a call, reasoning, all that members say, and a reply as it is written.
pub(crate) struct Screen {
    /// `None` if a judge that cannot be asked here lets nothing through.
    rules: Option<Vec<Rule>>,
}

/// The same for one text that comes in pieces. It holds back only what may still become a match.
#[derive(Default)]
pub(crate) struct Sieve(Vec<Stage>);

struct Stage {
    rule: Rule,
    given: String,
    /// How much of that has been passed on. `None` once it is refused.
    passed: Option<usize>,
}

impl Screen {
    /// Empty if it is withheld.
    pub fn text(&self, text: &str) -> String {
        let screened = self.rules.as_ref().and_then(|rules| {
            rules.iter().try_fold(text.to_owned(), |text, (pattern, replacement)| match replacement {
                Some(replacement) => {
                    Some(pattern.regex()?.replace_all(&text, NoExpand(replacement)).into_owned())
                }
                None => (!pattern.regex()?.is_match(&text)).then_some(text),
            })
        });
        screened.unwrap_or_default()
    }

    /// Drops the reasoning of `reply`, unless all of it would pass. A provider's own blocks may hold the text as it was written.
    pub fn reasoning(&self, reply: &mut ModelReply) {
        if self.rules.as_ref().is_none_or(|rules| !rules.is_empty()) {
            reply.reasoning.take_if(|reasoning| {
                [reasoning.text.clone(), reasoning.opaque.to_string()]
                    .iter()
                    .any(|text| self.text(text) != *text)
            });
        }
    }

    /// For the screen of an agent that [is live](Run::is_live).
    pub fn sieve(&self) -> Sieve {
        let stage = |rule: &Rule| Stage { rule: rule.clone(), given: String::new(), passed: Some(0) };
        Sieve(self.rules.iter().flatten().map(stage).collect())
    }
}

impl Sieve {
    /// Gives what more may be shown after this `piece`.
    pub fn pass(&mut self, piece: &str) -> String {
        self.0.iter_mut().fold(piece.to_owned(), |piece, stage| stage.pass(&piece))
    }
}

impl Stage {
    fn pass(&mut self, piece: &str) -> String {
        let ((pattern, replacement), mut shown) = (&self.rule, String::new());
        self.given.push_str(piece);
        while let Some(from) = self.passed.filter(|_| !piece.is_empty()) {
            match pattern.next(&self.given, from) {
                Next::At(found) => {
                    shown
                        .extend([&self.given[from..found.start], replacement.as_deref().unwrap_or_default()]);
                    self.passed = replacement.as_ref().map(|_| found.end);
                }
                Next::NotBefore(start) => {
                    shown.push_str(&self.given[from..start]);
                    self.passed = Some(start);
                    break;
                }
            }
        }
        shown
    }
}

impl Run {
    /// For the text of `agent`, by its own guardrails and those of the teams above it.
    pub fn screen(&self, agent: Option<Id>, env: Env<'_>) -> Screen {
        agent.and_then(|agent| self.view(agent, env)).map_or(Screen { rules: Some(Vec::new()) }, View::screen)
    }

    /// Whether what the model of `agent` writes may be shown at once, through its screen.
    pub fn is_live(&self, agent: Id, env: Env<'_>) -> bool {
        self.view(agent, env)
            .is_some_and(|view| !view.program.holds_text_back() && !view.is_hidden_from_above())
    }

    /// The answer of `agent`, if that is shown as one piece once it is final, since it could not be shown before.
    pub fn answer_shown_whole(&self, agent: Id, env: Env<'_>) -> Option<String> {
        let view = self.view(agent, env).filter(|view| !view.is_hidden_from_above())?;
        (view.program.holds_text_back() || view.agent.is_reviewed || view.program.flow.is_some())
            .then(|| self.screen(view.agent.parent, env).text(view.agent.text()))
    }
}

impl View<'_> {
    pub(super) fn screen(self) -> Screen {
        let judges =
            self.upwards().flat_map(|view| &view.program.output_guardrails).map(|guardrail| &guardrail.judge);
        let rules = judges.filter_map(|judge| match judge {
            Judge::Deny { pattern, replacement } => Some(Some((Arc::clone(pattern), replacement.clone()))),
            Judge::Require(_) | Judge::AnswerType => None,
            Judge::Function | Judge::Model(_) => Some(None),
        });
        Screen { rules: rules.collect() }
    }

    fn is_hidden_from_above(self) -> bool {
        self.upwards().zip(self.upwards().skip(1)).any(|(below, above)| {
            let is_checked = match below.agent.path.last() {
                Some(Link::Tool(name)) => above.program.checks_result(above.program.tool(name)),
                _ => false,
            };
            is_checked || above.program.holds_text_back()
        })
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const PATTERNS: [&str; 16] = [
        "ab",
        "a+",
        "a+?b",
        "ab|abc",
        "abc|b",
        r"\ba\w*\b",
        r"(?i)É+",
        "^a",
        "(?m)^b+$",
        "c$",
        "(?s)a.*?c",
        "(?s)b.*c",
        r"\d(?:[ -]?\d){2,4}",
        r"[\w.]+@\w+",
        r"a\B",
        "b*",
    ];
    const SIGNS: [&str; 12] = ["a", "a", "b", "b", "c", " ", "\n", "é", "1", "-", "@", "\u{1f600}"];

    fn screen(rules: &[(&str, Option<&str>)]) -> Screen {
        let rule =
            |(source, new): &(&str, Option<&str>)| (Arc::new(Pattern::new(source)), new.map(str::to_owned));
        Screen { rules: Some(rules.iter().map(rule).collect()) }
    }

    /// The whole `text` as the guardrails leave it, up to the first match that one of them refuses.
    fn allowed(rules: &[Rule], text: &str) -> String {
        rules.iter().fold(text.to_owned(), |text, (pattern, replacement)| {
            let regex = pattern.regex().unwrap();
            match replacement {
                Some(replacement) => regex.split(&text).collect::<Vec<_>>().join(replacement),
                None => regex.split(&text).next().unwrap().to_owned(),
            }
        })
    }

    #[test]
    fn however_a_reply_is_split_nothing_is_shown_that_a_guardrail_would_refuse_or_replace() {
        let (patterns, mut live) = (PATTERNS.map(|source| Arc::new(Pattern::new(source))), 0);
        for seed in 0..5000 {
            let mut rng = Rng::with_seed(seed);
            let rule = |rng: &mut Rng| {
                let replacement = rng.choice([None, Some("#"), Some(""), Some("ab")]).flatten();
                (Arc::clone(rng.choice(&patterns).unwrap()), replacement.map(str::to_owned))
            };
            let rules: Vec<Rule> = (0..rng.usize(1..=3)).map(|_| rule(&mut rng)).collect();
            let piece = |rng: &mut Rng| (0..rng.usize(..4)).map(|_| rng.choice(SIGNS).unwrap()).collect();
            let pieces: Vec<String> = (0..rng.usize(..12)).map(|_| piece(&mut rng)).collect();
            let screen = Screen { rules: Some(rules.clone()) };
            let (mut sieve, whole) = (screen.sieve(), pieces.concat());
            let shown: String = pieces.iter().map(|piece| sieve.pass(piece)).collect();
            assert!(allowed(&rules, &whole).starts_with(&shown), "seed {seed}: {shown:?} of {pieces:?}");
            assert_eq!(shown, screen.sieve().pass(&whole), "seed {seed}: {pieces:?}");
            live += usize::from(!shown.is_empty());
        }
        assert!(live > 2500, "{live}");
    }

    #[test]
    fn only_what_may_still_become_a_match_is_held_back() {
        for (pattern, replacement, written, shown) in [
            (r"sk-\w{4,}", Some("[key]"), "Use the s", "Use the "),
            (r"sk-\w{4,}", Some("[key]"), "Use the sun", "Use the sun"),
            (r"sk-\w{4,}", Some("[key]"), "Use sk-abcdef", "Use "),
            (r"sk-\w{4,}", Some("[key]"), "Use sk-abcdef now", "Use [key] now"),
            ("(?s)<a>.*?</a>", Some(""), "x<a>y</a>z", "xz"),
            (r"\d{4}", Some("#"), "1234", "#"),
            (r"\bcat\b", None, "a cat", "a "),
            (r"\bcat\b", None, "a cats", "a cats"),
            (r"\bcat\b", None, "a cat sat", "a "),
        ] {
            assert_eq!(screen(&[(pattern, replacement)]).sieve().pass(written), shown, "{pattern}");
        }
    }
}
