//! The server's jar: fetched once through Maven, which knows the user's mirrors and proxies.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::cache::{Cache, unusable};
use super::process::{Process, command};
use super::{failure, java};
use crate::config::variable;
use crate::deploy::TESTED_VERSIONS;
use crate::{Result, hex};

/// The sha256 of each version that is tested, in the same order.
const CHECKSUMS: [&str; TESTED_VERSIONS.len()] = [
    "6b1615a5beb82bbbfa05219d0f1b84440aa8c0bef1371662803ef5588d7d507b",
    "f3699a34bb72c35c10469a063392e5de4900bc4568c8a4357a711186d6269d3f",
];
const MEGABYTES: u64 = 458;

pub(super) fn jar(cache: &Cache, java: &Path) -> Result<PathBuf> {
    if let Some(path) = variable("CONDUCTOR_SERVER_JAR") {
        let found = std::path::absolute(&path).ok().filter(|path| path.is_file());
        return found.ok_or_else(|| {
            failure(format!("CONDUCTOR_SERVER_JAR names `{path}`, which is no file; correct or unset it"))
        });
    }
    let (version, checksum) = release(variable("CONDUCTOR_SERVER_VERSION").as_deref())?;
    let name = format!("conductor-server-{version}-boot.jar");
    let directory = format!("conductor-server-{version}");
    let unpacked = cache.fill_once(&directory, |scratch| {
        let packed = fetch_once(cache, &name, checksum, |scratch| download(cache, java, version, scratch))?;
        unpack(java, &packed, &scratch.join(&directory))
    })?;
    Ok(unpacked.join(name))
}

/// Replaces the jar by a `directory` with its libraries, from which the server starts twice as fast.
fn unpack(java: &Path, packed: &Path, directory: &Path) -> Result<()> {
    let mut extract = command(java, None);
    extract.args(["-Djarmode=tools", "-jar"]).arg(packed).args(["extract", "--destination"]).arg(directory);
    Process::spawn(&mut extract, directory.with_file_name("unpack.log"))?
        .finish("unpacking Conductor", || "not done yet".to_owned())?;
    drop(fs::remove_file(packed));
    Ok(())
}

fn release(wanted: Option<&str>) -> Result<(&'static str, &'static str)> {
    let is_wanted =
        |version: &str| wanted.is_none_or(|wanted| wanted.trim_start_matches(['v', 'V']) == version);
    TESTED_VERSIONS.into_iter().zip(CHECKSUMS).find(|(version, _)| is_wanted(version)).ok_or_else(|| {
        let known = TESTED_VERSIONS.join(" or ");
        failure(format!(
            "CONDUCTOR_SERVER_VERSION must be {known}; for another version, set CONDUCTOR_SERVER_JAR"
        ))
    })
}

fn fetch_once(
    cache: &Cache,
    name: &str,
    checksum: &str,
    fetch: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    cache.fill_once(name, |scratch| {
        fetch(scratch)?;
        let file = scratch.join(name);
        match sha256(&file).map_err(|error| unusable(&file, &error))? {
            found if found == checksum => Ok(()),
            found => Err(failure(format!(
                "`{name}` has the sha256 {found}, not {checksum}; check your Maven mirror"
            ))),
        }
    })
}

fn download(cache: &Cache, java: &Path, version: &str, scratch: &Path) -> Result<()> {
    // With a repository of its own, no second copy is left in the user's.
    let repository = scratch.join("repository");
    let mut maven = command(java::maven(cache)?, None);
    maven.current_dir(scratch).args(["--batch-mode", "--no-transfer-progress", "dependency:copy"]);
    maven.arg(format!("-Dartifact=org.conductoross:conductor-server:{version}:jar:boot"));
    maven
        .arg(format!("-DoutputDirectory={}", scratch.display()))
        .arg(format!("-Dmaven.repo.local={}", repository.display()));
    // Maven runs on any Java, and the user's own is the one that trusts their proxy's certificate.
    let java = fs::canonicalize(java).ok().filter(|_| !java::has_default());
    if let Some(home) = java.as_deref().and_then(|java| java.ancestors().nth(2)) {
        maven.env("JAVA_HOME", home);
    }
    let progress = || {
        let files = fs::read_dir(repository.join("org/conductoross/conductor-server").join(version))
            .into_iter()
            .flatten();
        let bytes: u64 = files.flatten().flat_map(|file| file.metadata()).map(|file| file.len()).sum();
        format!("{} of {MEGABYTES} MB", bytes / 1_000_000)
    };
    Process::spawn(&mut maven, scratch.join("maven.log"))?
        .finish(&format!("downloading Conductor {version} with Maven"), progress)
}

fn sha256(path: &Path) -> io::Result<String> {
    let (mut reader, mut hasher) = (BufReader::with_capacity(1 << 20, File::open(path)?), Sha256::new());
    while let chunk @ [_, ..] = reader.fill_buf()? {
        let length = chunk.len();
        hasher.update(chunk);
        reader.consume(length);
    }
    Ok(hex(hasher.finalize()))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    const SHA256_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    fn write(content: &'static str) -> impl FnOnce(&Path) -> Result<()> {
        move |scratch| fs::write(scratch.join("a.jar"), content).map_err(|error| unusable(scratch, &error))
    }

    #[test]
    fn a_wrong_or_interrupted_download_is_never_kept() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache(directory.path().to_owned());
        let error = fetch_once(&cache, "a.jar", SHA256_OF_ABC, write("ab")).unwrap_err();
        assert!(error.to_string().contains("check your Maven mirror"), "{error}");
        assert!(!cache.0.join("a.jar").exists());

        fs::create_dir(cache.0.join("a.jar.partial")).unwrap();
        fs::write(cache.0.join("a.jar.partial/a.jar"), "a").unwrap();
        assert_eq!(
            fs::read(fetch_once(&cache, "a.jar", SHA256_OF_ABC, write("abc")).unwrap()).unwrap(),
            b"abc"
        );
    }

    #[test]
    fn concurrent_starts_download_once() {
        let directory = tempfile::tempdir().unwrap();
        let (cache, downloads) = (Cache(directory.path().to_owned()), AtomicUsize::new(0));
        let slowly = |scratch: &Path| {
            downloads.fetch_add(1, Ordering::SeqCst);
            std::thread::sleep(std::time::Duration::from_millis(50));
            write("abc")(scratch)
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope
                    .spawn(|| assert!(fetch_once(&cache, "a.jar", SHA256_OF_ABC, slowly).unwrap().is_file()));
            }
        });
        assert_eq!(downloads.into_inner(), 1);
    }

    #[test]
    fn one_setting_chooses_the_version() {
        assert_eq!(release(None).unwrap().0, "3.32.3");
        assert_eq!(release(Some("v3.32.1")).unwrap().0, "3.32.1");
        assert!(release(Some("3.31")).unwrap_err().to_string().contains("3.32.3 or 3.32.1"));
    }
}
