//! Finds Java and Maven, and installs them into the cache if there is a way to.

use std::env::consts::{EXE_SUFFIX, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::cache::{Cache, unusable};
use super::failure;
use super::process::{Process, command};
use crate::Result;
use crate::config::variable;

const MIN_VERSION: u32 = 21;
const MAVEN: &str = if cfg!(windows) { "mvn.cmd" } else { "mvn" };
/// Written last, so that an install that was cut off is done again.
const COMPLETE: &str = "complete";

/// The `java` of version 21 or newer, wherever it is installed.
pub(super) fn java(cache: &Cache) -> Result<PathBuf> {
    let program = format!("java{EXE_SUFFIX}");
    let homes =
        variable("JAVA_HOME").map(PathBuf::from).into_iter().map(|home| home.join("bin").join(&program));
    let others = installations().map(|home| home.join("bin").join(&program));
    let mut candidates = homes.chain(on_path(&program)).chain(others);
    match candidates
        .find(|java| java.is_file() && version(java).is_some_and(|version| version >= MIN_VERSION))
    {
        Some(java) => Ok(java),
        None => install(cache, "openjdk=21", &format!("Java {MIN_VERSION} or newer"), &program),
    }
}

/// Whether a program that is not told where Java is would find one, of any version.
pub(super) fn has_default() -> bool {
    variable("JAVA_HOME").is_some()
        || on_path(&format!("java{EXE_SUFFIX}")).any(|java| version(&java).is_some())
}

pub(super) fn maven(cache: &Cache) -> Result<PathBuf> {
    on_path(MAVEN).next().map_or_else(|| install(cache, "maven", "Maven", MAVEN), Ok)
}

fn on_path(program: &str) -> impl Iterator<Item = PathBuf> {
    let directories: Vec<PathBuf> =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    directories.into_iter().map(move |directory| directory.join(program)).filter(|path| path.is_file())
}

/// The homes of the JDKs that package managers and IDEs put beside the default one.
fn installations() -> impl Iterator<Item = PathBuf> {
    let system = [
        "/usr/lib/jvm",
        "/usr/java",
        "/Library/Java/JavaVirtualMachines",
        "/opt/homebrew/opt",
        "/usr/local/opt",
    ];
    let windows =
        [r"C:\Program Files\Eclipse Adoptium", r"C:\Program Files\Java", r"C:\Program Files\Microsoft"];
    let own = [".sdkman/candidates/java", ".jdks", "Library/Java/JavaVirtualMachines"]
        .map(|path| Some(dirs::home_dir()?.join(path)));
    let parents = system.into_iter().chain(windows).map(PathBuf::from).chain(own.into_iter().flatten());
    let homes = parents.flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    homes.flat_map(|home| [home.join("Contents/Home"), home])
}

fn version(java: &Path) -> Option<u32> {
    major_version(&String::from_utf8_lossy(&Command::new(java).arg("-version").output().ok()?.stderr))
}

fn major_version(banner: &str) -> Option<u32> {
    banner.split_once("version \"")?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn install(cache: &Cache, package: &str, what: &str, program: &str) -> Result<PathBuf> {
    let name = package.replace('=', "-");
    let prefix = cache.0.join(&name);
    let _lock = cache.lock(&name)?;
    if !prefix.join(COMPLETE).exists() {
        let managers = ["micromamba", "mamba", "conda"].map(|manager| format!("{manager}{EXE_SUFFIX}"));
        let manager = managers.iter().find_map(|manager| on_path(manager).next());
        let manager = manager.ok_or_else(|| {
            failure(format!("the local server needs {what}; install it with: {}", install_command()))
        })?;
        let log = cache.0.join(format!("{name}.log"));
        drop((fs::remove_dir_all(&prefix), fs::remove_file(&log)));
        let mut create = command(manager, None);
        create
            .args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"])
            .arg(&prefix)
            .arg(package);
        Process::spawn(&mut create, log)?
            .finish(&format!("installing {what} from conda-forge"), || "still installing".to_owned())?;
        fs::write(prefix.join(COMPLETE), "").map_err(|error| unusable(&prefix, &error))?;
    }
    let places = ["lib/jvm/bin", "bin", "Library/lib/jvm/bin", "Library/bin"]
        .map(|place| prefix.join(place).join(program));
    let found = places.into_iter().find(|path| path.is_file());
    found.ok_or_else(|| {
        failure(format!("`{}` has no `{program}`; remove that directory and try again", prefix.display()))
    })
}

fn install_command() -> &'static str {
    let has = |manager| on_path(manager).next().is_some();
    match OS {
        "macos" => "brew install openjdk@21 maven",
        "windows" => "choco install temurin21 maven",
        _ if has("dnf") => "sudo dnf install java-21-openjdk-headless maven",
        _ if has("pacman") => "sudo pacman -S jdk-openjdk maven",
        _ if has("apk") => "apk add openjdk21 maven",
        _ => "sudo apt install openjdk-21-jre-headless maven",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_read_from_any_vendors_banner() {
        assert_eq!(major_version("openjdk version \"17.0.15\" 2025-04-15"), Some(17));
        assert_eq!(
            major_version("Picked up JAVA_TOOL_OPTIONS: -Da=\"b\"\r\njava version \"25-ea\""),
            Some(25)
        );
        assert_eq!(major_version("java version \"1.8.0_392\""), Some(1));
        assert_eq!(major_version("Unable to locate a Java Runtime."), None);
    }
}
