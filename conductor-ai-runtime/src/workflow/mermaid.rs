//! A workflow as a Mermaid flowchart.
//!
//! Its labels are names of steps, tasks and cases, which `build()` has kept to plain words.

use super::task::{Child, Definition, Kind, Task};

/// A node from which an arrow to the next step begins, and that arrow's label.
type Tail = (usize, Option<String>);

#[derive(Default)]
struct Chart {
    lines: Vec<String>,
    /// They stand after all nodes, so that none draws a node into a subgraph.
    arrows: Vec<String>,
    nodes: usize,
}

impl Definition {
    pub(super) fn to_mermaid(&self) -> String {
        let mut chart = Chart::default();
        let ends = chart.workflow(self, Vec::new());
        let completed = chart.node("((completed))");
        chart.arrows_to(completed, ends);
        ["flowchart TD".to_owned()]
            .into_iter()
            .chain(chart.lines)
            .chain(chart.arrows)
            .collect::<Vec<_>>()
            .join("\n  ")
            + "\n"
    }
}

impl Chart {
    fn workflow(&mut self, definition: &Definition, tails: Vec<Tail>) -> Vec<Tail> {
        let prefix = format!("{}_", definition.name.replace('-', "_"));
        self.sequence(&definition.tasks, &prefix, tails)
    }

    fn sequence(&mut self, tasks: &[Task], prefix: &str, tails: Vec<Tail>) -> Vec<Tail> {
        tasks.iter().fold(tails, |tails, task| self.task(task, prefix, tails))
    }

    fn task(&mut self, task: &Task, prefix: &str, tails: Vec<Tail>) -> Vec<Tail> {
        let name = task.name.to_string();
        let node = self.node(&shape(name.strip_prefix(prefix).unwrap_or(&name), &task.kind));
        self.arrows_to(node, tails);
        let from_here = |label: Option<&str>| vec![(node, label.map(str::to_owned))];
        match &task.kind {
            Kind::Switch { cases, default, .. } if !cases.is_empty() => {
                let cases =
                    cases.iter().map(|(case, tasks)| (case.as_str(), tasks)).chain([("else", default)]);
                cases.flat_map(|(case, tasks)| self.sequence(tasks, prefix, from_here(Some(case)))).collect()
            }
            Kind::Loop(body) | Kind::WhileAny(body) => {
                let ends = self.sequence(body, prefix, from_here(None));
                self.arrows_to(node, ends.iter().map(|(end, _)| (*end, Some("again".to_owned()))).collect());
                ends
            }
            Kind::Fork(tasks) => {
                tasks.iter().flat_map(|task| self.task(task, prefix, from_here(None))).collect()
            }
            Kind::Sub(Child::Inline(member)) => {
                self.lines.push(format!("subgraph member{node} [\"{}\"]", member.name));
                let ends = self.workflow(member, from_here(None));
                self.lines.push("end".to_owned());
                ends
            }
            Kind::Terminate => Vec::new(),
            _ => from_here(None),
        }
    }

    fn node(&mut self, shape: &str) -> usize {
        self.nodes += 1;
        self.lines.push(format!("n{}{shape}", self.nodes));
        self.nodes
    }

    fn arrows_to(&mut self, node: usize, tails: Vec<Tail>) {
        self.arrows.extend(tails.into_iter().map(|(tail, label)| match label {
            Some(label) => format!("n{tail} -->|\"{label}\"| n{node}"),
            None => format!("n{tail} --> n{node}"),
        }));
    }
}

fn shape(name: &str, kind: &Kind) -> String {
    match kind {
        Kind::Model { .. } => format!("([\"{name}: model\"])"),
        Kind::Worker { task } | Kind::LoneCall { tool: task } | Kind::ToolListing { tool: task } => {
            format!("[/\"{name}: worker {task}\"/]")
        }
        Kind::Human { .. } => format!("[/\"{name}: person\"/]"),
        Kind::Switch { cases, .. } if !cases.is_empty() => format!("{{\"{name}\"}}"),
        Kind::Sub(_) => format!("[[\"{name}\"]]"),
        _ => format!("[\"{name}\"]"),
    }
}
