//! The manual's links lead somewhere.

use std::fs::{read_dir, read_to_string};
use std::path::Path;

/// As GitHub makes them of the headings.
fn anchors(page: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches('#')
            .trim()
            .chars()
            .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    page.lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn each_link_has_its_file_and_its_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let docs = read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let others = ["README", "CHANGELOG", "CONTRIBUTING", "examples/coder/README", "examples/support/README"];
    let pages = docs.chain(others.map(|page| root.join(format!("{page}.md"))));
    let (mut count, mut broken) = (0, Vec::new());
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        let text = read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || anchors(&read_to_string(&target).unwrap()).iter().any(|own| own == anchor);
            count += 1;
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(count > 100 && broken.is_empty(), "of {count} links: {broken:#?}");
}
