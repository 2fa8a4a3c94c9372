//! `generate`, `devices`, and what all commands share.

use std::{fs, io};

use crate::folder::{Folder, SMALL};

#[test]
fn generate_writes_the_samples_again() {
    for name in ["poisson2d-30", "stokes-4", "convection-5"] {
        let sample = format!("{name}.mtx");
        let folder = Folder::with_samples(&[&sample]);
        assert_eq!(folder.succeeds(&format!("generate {name} again.mtx")).stdout, "");
        let [again, sample] = ["again.mtx", &sample].map(|file| fs::read_to_string(folder.path(file)).unwrap());
        assert!(again.lines().eq(sample.lines()), "{name}");
    }
}

#[test]
fn generate_refuses_bad_names_and_places() {
    let folder = Folder::with(&[]);
    folder.assert_refuses("generate laplace-3 a.mtx", 2, "the families are poisson2d");
    folder.assert_refuses("generate poisson3d-100000 a.mtx", 2, "above the limit");
    folder.assert_refuses("generate poisson3d-3 absent/a.mtx", 2, "the folder absent does not exist");
}

#[test]
fn devices_lists_the_cpu_and_speaks_of_cuda() {
    let output = Folder::with(&[]).command("devices").env("RAYON_NUM_THREADS", "3").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let lines: Vec<_> = text.lines().collect();
    assert_eq!(lines[0].split_whitespace().collect::<Vec<_>>(), ["cpu", "3", "threads"]);
    assert!(lines.len() > 1 && lines[1..].iter().all(|line| line.starts_with("cuda")), "{text}");
}

#[test]
fn devices_checks_each_method_and_describes_each_library() {
    let folder = Folder::with(&[]);
    let listed: serde_json::Value = serde_json::from_str(&folder.succeeds("devices --check --json").stdout).unwrap();
    let column =
        |list: &serde_json::Value, key| list.as_array().unwrap().iter().map(|it| it[key].clone()).collect::<Vec<_>>();
    let (checks, libraries) = (&listed["devices"][0]["checks"], &listed["libraries"]);
    assert_eq!(column(checks, "method"), ["cholesky", "ldl", "lu", "qr"]);
    assert!(column(checks, "error").iter().all(|error| error.as_f64().unwrap() < 1e-11), "{checks}");
    assert_eq!(column(libraries, "library"), ["driver", "nvrtc", "cublas", "cusparse", "cusolver"]);
    assert_eq!(column(libraries, "required"), [true, true, false, false, false]);
    for library in libraries.as_array().unwrap() {
        assert!(library["obstacle"].is_string() || (library["path"].is_string() && library["version"].is_string()));
    }
    assert!(
        folder
            .succeeds("devices --check")
            .stdout
            .lines()
            .any(|line| line.starts_with("cpu qr") && line.contains("passed"))
    );
}

#[test]
fn closed_pipes_change_no_status() {
    let folder = Folder::with(&[("a.mtx", SMALL)]);
    for (arguments, status) in [
        ("solve a.mtx", 0),
        ("solve a.mtx --json", 0),
        ("info a.mtx", 0),
        ("bench a.mtx", 0),
        ("devices", 0),
        ("info absent.mtx", 2),
    ] {
        let (_, closed) = io::pipe().unwrap();
        let ended = folder.command(arguments).stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
        assert_eq!(ended.code(), Some(status), "{arguments}");
    }
}
