//! The `sparsefront` command, as a script sees it: subcommands, flags, JSON keys, columns and exit statuses.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use sparsefront::{Complex64, market};

use crate::api::{ABSENT_GPU, Folder, Outcome, Test, assert_close};

pub fn tests() -> Vec<Test> {
    tests![
        help_and_version,
        devices,
        generate,
        solve_json,
        solve_files,
        solver_flags,
        info,
        bench,
        status_1_is_numerical,
        status_2_is_usage_or_input,
        status_3_is_the_device,
    ]
}

/// Each file's name, and its text after `%%MatrixMarket matrix`.
const FILES: [(&str, &str); 11] = [
    // [4 2; 2 5] and b, whose solution is [1, 2].
    ("a.mtx", "coordinate real symmetric\n2 2 3\n1 1 4\n2 1 2\n2 2 5\n"),
    ("b.mtx", "array real general\n2 1\n8\n12\n"),
    ("ones.mtx", "array real general\n2 1\n1\n1\n"),
    // [1 i; . 1].
    ("complex.mtx", "coordinate complex general\n2 2 3\n1 1 1 0\n1 2 0 1\n2 2 1 0\n"),
    ("tall.mtx", "coordinate real general\n2 1 2\n1 1 1\n2 1 1\n"),
    ("nearly-singular.mtx", "array real general\n2 2\n1\n1\n1\n1.000001\n"),
    ("indefinite.mtx", "coordinate real symmetric\n2 2 3\n1 1 1\n2 1 2\n2 2 1\n"),
    // With b, its second equation is 0 = 12.
    ("empty-row.mtx", "coordinate real general\n2 2 2\n1 1 1\n1 2 1\n"),
    ("nan.mtx", "coordinate real general\n2 2 2\n1 1 1\n2 2 nan\n"),
    ("malformed.mtx", "coordinate real general\n1 1 1\n1 1 word\n"),
    ("long-b.mtx", "array real general\n3 1\n1\n2\n3\n"),
];

/// Runs the command in a folder that holds [`FILES`].
struct Shell(Folder);

impl Shell {
    fn new() -> Outcome<Self> {
        let folder = Folder::new()?;
        for (name, text) in FILES {
            fs::write(folder.0.join(name), format!("%%MatrixMarket matrix {text}"))?;
        }
        Ok(Self(folder))
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sparsefront"));
        command.args(arguments.split_whitespace()).current_dir(&self.0.0).env("SPARSEFRONT_DEVICE", "cpu");
        command
    }

    /// The command must succeed. Returns its standard output.
    fn run(&self, arguments: &str) -> Outcome<String> {
        let output = self.command(arguments).output()?;
        assert_eq!(output.status.code(), Some(0), "{arguments}: {output:?}");
        Ok(String::from_utf8(output.stdout)?)
    }

    /// The command must give this status, and a message on standard error. Returns its standard output.
    fn fail(&self, status: i32, arguments: &str) -> Outcome<String> {
        let output = self.command(arguments).output()?;
        assert!(output.status.code() == Some(status) && !output.stderr.is_empty(), "{arguments}: {output:?}");
        Ok(String::from_utf8(output.stdout)?)
    }

    fn json(&self, arguments: &str) -> Outcome<Value> {
        Ok(serde_json::from_str(&self.run(&format!("{arguments} --json"))?)?)
    }

    /// The x that `solve` writes, column by column.
    fn solve(&self, arguments: &str) -> Outcome<Vec<Complex64>> {
        assert!(!self.run(&format!("solve {arguments} --out x.mtx"))?.is_empty(), "there is no summary");
        let path = self.0.0.join("x.mtx");
        assert!(fs::read_to_string(&path)?.starts_with("%%MatrixMarket matrix array "));
        let x = market::read(&path)?.into_triplets()?.to_dense()?;
        fs::remove_file(path)?;
        Ok(x)
    }
}

/// The object must have these keys with these values, and may have others.
#[track_caller]
fn assert_values(object: &Value, expected: Value) {
    for (key, value) in expected.as_object().expect("an object") {
        assert_eq!(object.get(key), Some(value), "{key} in {object}");
    }
}

/// The object must have these keys, with values that pass the test.
#[track_caller]
fn assert_all(object: &Value, keys: &[&str], passes: fn(&Value) -> bool) {
    for key in keys {
        assert!(object.get(key).is_some_and(passes), "{key} in {object}");
    }
}

fn help_and_version() -> Outcome {
    let shell = Shell::new()?;
    for flag in ["--version", "-V"] {
        assert!(shell.run(flag)?.starts_with(concat!("sparsefront ", env!("CARGO_PKG_VERSION"))));
    }
    for subcommand in ["solve", "info", "generate", "bench", "devices"] {
        for help in ["--help", "-h", "help"] {
            assert!(shell.run(help)?.contains(subcommand));
        }
        for help in [format!("{subcommand} --help"), format!("{subcommand} -h"), format!("help {subcommand}")] {
            assert!(shell.run(&help)?.contains(subcommand));
        }
    }
    Ok(())
}

fn devices() -> Outcome {
    assert!(Shell::new()?.run("devices")?.contains("cpu"));
    Ok(())
}

fn generate() -> Outcome {
    let shell = Shell::new()?;
    for family in ["poisson2d", "poisson3d", "elasticity", "tetrahedra", "helmholtz", "stokes", "convection", "surface"]
    {
        let name = format!("{family}-3");
        shell.run(&format!("generate {name} {name}.mtx.gz"))?;
        let path = shell.0.0.join(format!("{name}.mtx.gz"));
        assert!(fs::read(&path)?.starts_with(b"\x1f\x8b"), "{name} is not gzipped");

        // Without `--rhs`, the solution is x[i] = 1 + (i mod 7)/7.
        let known: Vec<_> =
            (0..sparsefront::model::generate(&name)?.cols()).map(|i| 1.0 + (i % 7) as f64 / 7.0).collect();
        assert_close(&shell.solve(&format!("{name}.mtx.gz"))?, &known);
    }
    Ok(())
}

fn solve_json() -> Outcome {
    let shell = Shell::new()?;
    let (square, tall) =
        (shell.json("solve a.mtx --method ldl")?, shell.json("solve tall.mtx --rhs b.mtx --method qr")?);
    for object in [&square, &tall] {
        assert_values(
            object,
            json!({"right_hand_sides": 1, "engine": "native", "device": "cpu", "near_singular": null}),
        );
        assert_all(object, &["route", "ordering"], Value::is_string);
        assert_all(object, &["factor_entries", "memory_bytes", "refinement_steps"], Value::is_u64);
        assert_all(object, &["rcond", "analyse_ms", "factor_ms", "solve_ms"], Value::is_number);
        assert_all(object, &["rungs"], |rungs| rungs.as_array().is_some_and(|all| all.iter().all(Value::is_string)));
        assert_all(object, &["backward_error", "componentwise_backward_error"], |error| {
            error.as_f64().is_some_and(|error| error <= 1e-12)
        });
    }
    assert_values(&square, json!({"rows": 2, "cols": 2, "entries": 4, "method": "ldl", "inertia": [2, 0, 0]}));
    assert_values(&square, json!({"rank": null, "residual_norm": null}));
    assert_values(&tall, json!({"rows": 2, "cols": 1, "entries": 2, "method": "qr", "rank": 1}));
    assert_close(tall["residual_norm"].as_f64().as_slice(), &[8.0_f64.sqrt()]);

    assert_values(&shell.json("solve indefinite.mtx")?, json!({"inertia": [1, 1, 0]}));
    assert_eq!(shell.json("solve complex.mtx")?.get("inertia"), None);

    // `near_singular` counts from 1.
    let deficient = shell.json("solve nearly-singular.mtx --method qr --rank-tolerance 1e-3")?;
    assert_all(&deficient, &["near_singular"], |unknown| matches!(unknown.as_u64(), Some(1 | 2)));
    Ok(())
}

fn solve_files() -> Outcome {
    let shell = Shell::new()?;
    assert_close(&shell.solve("a.mtx --rhs b.mtx")?, &[1.0, 2.0]);
    assert_close(&shell.solve("tall.mtx --rhs b.mtx")?, &[10.0]);
    fs::write(shell.0.0.join("columns.txt"), "# two right-hand sides\n8 4\n12 2\n")?;
    assert_close(&shell.solve("a.mtx --rhs columns.txt")?, &[1.0, 2.0, 1.0, 0.0]);

    let (one, i) = (Complex64::new(1.0, 0.0), Complex64::new(0.0, 1.0));
    assert_close(&shell.solve("complex.mtx --rhs ones.mtx")?, &[one - i, one]);
    assert_close(&shell.solve("complex.mtx --rhs ones.mtx --transpose")?, &[one, one - i]);
    assert_close(&shell.solve("complex.mtx --rhs ones.mtx --adjoint")?, &[one, one + i]);
    Ok(())
}

fn solver_flags() -> Outcome {
    let shell = Shell::new()?;
    for (arguments, expected) in [
        ("a.mtx --method auto --route auto --device auto --engine native", json!({"engine": "native"})),
        ("a.mtx --device cpu --stay-on-gpu", json!({"device": "cpu"})),
        ("a.mtx --method cholesky", json!({"method": "cholesky"})),
        ("a.mtx --method ldl", json!({"method": "ldl"})),
        ("a.mtx --method lu --route fronts", json!({"method": "lu", "route": "fronts"})),
        ("a.mtx --method lu --route left-looking", json!({"method": "lu", "route": "left-looking"})),
        ("nearly-singular.mtx --method qr --rank-tolerance 1e-3", json!({"method": "qr", "rank": 1})),
        ("nearly-singular.mtx --method qr --rank-tolerance 1e-10", json!({"method": "qr", "rank": 2})),
    ] {
        assert_values(&shell.json(&format!("solve {arguments}"))?, expected);
    }
    // It solves on a machine with a GPU, and blames the device on any other. Status 2 would mean an unknown value.
    let output = shell.command("solve a.mtx --device cuda").output()?;
    assert!(matches!(output.status.code(), Some(0 | 3)), "{output:?}");
    Ok(())
}

fn info() -> Outcome {
    let shell = Shell::new()?;
    let object = shell.json("info a.mtx")?;
    assert_values(&object, json!({"rows": 2, "cols": 2, "entries": 4, "stored_entries": 3, "field": "real"}));
    assert_values(&object, json!({"symmetry": "symmetric", "value_symmetry": "symmetric", "pattern_symmetry": 1.0}));
    assert_values(&object, json!({"missing_diagonal": 0, "zero_diagonal": 0, "negative_diagonal": 0}));
    assert_values(&object, json!({"empty_rows": 0, "empty_cols": 0, "zeros": 0, "not_finite": 0}));
    assert_values(&object, json!({"magnitudes": [2.0, 5.0], "row_magnitudes": [4.0, 5.0], "refusal": null}));
    let (names, sizes) = (["method", "route", "ordering"], ["factor_entries", "cpu_memory_bytes", "gpu_memory_bytes"]);
    assert_all(&object, &names, Value::is_string);
    assert_all(&object, &sizes, Value::is_u64);

    // A matrix that cannot be solved is still described, with status 0.
    let refused = shell.json("info nan.mtx")?;
    assert_values(&refused, json!({"not_finite": 1}));
    assert_all(&refused, &["refusal"], Value::is_string);
    assert_all(&refused, &[names, sizes].concat(), Value::is_null);

    assert_values(&shell.json("info tall.mtx")?, json!({"symmetry": "general", "pattern_symmetry": null}));
    for method in ["cholesky", "ldl", "lu", "qr"] {
        assert_values(&shell.json(&format!("info a.mtx --method {method}"))?, json!({"method": method}));
    }
    assert!(!shell.run("info a.mtx --method auto --spy a.png")?.is_empty(), "there is no summary");
    assert!(fs::read(shell.0.0.join("a.png"))?.starts_with(b"\x89PNG"));
    Ok(())
}

/// The table must start with the released columns, in their order, and have a row for each workload.
fn check_table(table: &str, workloads: &[&str]) -> Outcome {
    let columns = "solver workload analyse_ms factor_ms refactor_ms solve_ms solve32_ms factor_entries backward_error";
    let lines: Vec<Vec<_>> = table.lines().map(|line| line.split('\t').collect()).collect();
    assert_eq!(lines.len(), 1 + workloads.len(), "{table}");
    assert!(lines[0].starts_with(&columns.split(' ').collect::<Vec<_>>()), "{table}");
    for (row, workload) in lines[1..].iter().zip(workloads) {
        assert_eq!((row.len(), row[0], row[1]), (lines[0].len(), "sparsefront-cpu", *workload));
        assert!(row[2..7].iter().all(|time| time.parse::<f64>().is_ok()), "{table}");
        assert!(row[7].parse::<u64>().is_ok() && row[8].parse::<f64>()? <= 1e-12, "{table}");
    }
    Ok(())
}

fn bench() -> Outcome {
    let shell = Shell::new()?;
    let flags = "--method qr --route auto --device cpu --engine native --rank-tolerance 1e-10 --stay-on-gpu";
    check_table(&shell.run("bench a.mtx complex.mtx")?, &["a", "complex"])?;
    check_table(&shell.run(&format!("bench a.mtx {flags}"))?, &["a"])?;
    check_table(&shell.run("bench a.mtx --batch 3")?, &["a*3"])?;
    // It goes on past a failure, and exits with the status of the first.
    check_table(&shell.fail(1, "bench indefinite.mtx missing.mtx a.mtx --method cholesky")?, &["a"])
}

/// `solve --json` must fail, and leave neither an object nor a file.
fn refused(status: i32, arguments: &str) -> Outcome {
    let shell = Shell::new()?;
    assert_eq!(shell.fail(status, &format!("solve {arguments} --out x.mtx --json"))?, "");
    assert!(!shell.0.0.join("x.mtx").exists());
    Ok(())
}

fn status_1_is_numerical() -> Outcome {
    refused(1, "indefinite.mtx --method cholesky")?;
    refused(1, "empty-row.mtx --rhs b.mtx --method lu")
}

fn status_2_is_usage_or_input() -> Outcome {
    for arguments in [
        "nan.mtx",
        "missing.mtx",
        "malformed.mtx",
        "a.mtx --rhs nan.mtx",
        "a.mtx --rhs long-b.mtx",
        "a.mtx --no-such-flag",
        "a.mtx --method no-such-method",
        "a.mtx --transpose --adjoint",
    ] {
        refused(2, arguments)?;
    }
    let shell = Shell::new()?;
    for arguments in [
        "no-such-subcommand",
        "solve a.mtx --out missing/x.mtx",
        "info missing.mtx",
        "generate no_such_family-3 out.mtx",
        "bench missing.mtx",
    ] {
        shell.fail(2, arguments)?;
    }
    Ok(())
}

fn status_3_is_the_device() -> Outcome {
    refused(3, &format!("a.mtx --device cuda:{ABSENT_GPU}"))?;
    refused(3, &format!("a.mtx --device cuda:{ABSENT_GPU} --engine cusolver"))?;
    let shell = Shell::new()?;
    shell.fail(3, &format!("bench a.mtx --device cuda:{ABSENT_GPU} --engine cusolver"))?;

    let output = shell.command("solve a.mtx").env("SPARSEFRONT_DEVICE", format!("cuda:{ABSENT_GPU}")).output()?;
    assert_eq!(output.status.code(), Some(3), "{output:?}");
    Ok(())
}
