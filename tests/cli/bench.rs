//! The `bench` command.

use crate::folder::{Folder, NEARLY_SINGULAR, SMALL};

fn table(text: &str) -> Vec<Vec<&str>> {
    text.lines().map(|line| line.split('\t').collect()).collect()
}

#[test]
fn prints_a_row_for_each_file() {
    let folder = Folder::with(&[("z", "coordinate complex hermitian\n2 2 3\n1 1 2 0\n2 1 0 -1\n2 2 2 0")]);
    folder.succeeds("generate poisson2d-2 grid.v2.MTX.GZ");
    let run = folder.succeeds("bench ./grid.v2.MTX.GZ z --device cpu --method cholesky");
    let rows = table(&run.stdout);
    assert_eq!(
        rows[0].join(" "),
        "solver workload analyse_ms factor_ms refactor_ms solve_ms solve32_ms factor_entries backward_error"
    );
    assert_eq!(rows.len(), 3);
    for (row, (workload, factor_entries)) in rows[1..].iter().zip([("grid.v2", "9"), ("z", "3")]) {
        assert_eq!((row.len(), row[0], row[1], row[7]), (9, "sparsefront-cpu", workload, factor_entries));
        assert!(row[2..7].iter().all(|time| time.parse::<f64>().unwrap() > 0.0), "{row:?}");
        assert!(row[8].parse::<f64>().unwrap() <= 1e-13, "{row:?}");
        assert!(run.stderr.contains(&format!("{workload}: device cpu, memory_bytes ")), "{run:?}");
    }
}

#[test]
fn goes_on_past_failures_and_gives_the_status_of_the_first() {
    let folder = Folder::with(&[("good.mtx", SMALL), ("zero.mtx", "array real general\n1 1\n0")]);
    for (files, status) in [("zero.mtx absent.mtx good.mtx", 1), ("absent.mtx good.mtx zero.mtx", 2)] {
        let run = folder.run(&format!("bench {files}"));
        assert_eq!(run.status, Some(status), "{run:?}");
        assert_eq!(table(&run.stdout).iter().map(|row| row[1]).collect::<Vec<_>>(), ["workload", "good"]);
        assert!(run.stderr.contains("error: zero.mtx: ") && run.stderr.contains("error: absent.mtx: "), "{run:?}");
    }
}

#[test]
fn takes_each_method_and_names_the_rungs() {
    let folder = Folder::with(&[("swap.mtx", "coordinate real symmetric\n2 2 1\n2 1 3")]);
    for (method, factor_entries) in [("auto", "3"), ("ldl", "3"), ("lu", "2")] {
        let run = folder.succeeds(&format!("bench swap.mtx --device cpu --method {method}"));
        assert_eq!(table(&run.stdout)[1][7], factor_entries, "{method}");
        assert!(run.stderr.contains("swap: rungs scaling"), "{run:?}");
    }
}

#[test]
fn takes_a_precision_and_host_memory() {
    let folder = Folder::with(&[]);
    folder.succeeds("generate poisson2d-4 grid.mtx");
    for (precision, host) in [("auto", "--host"), ("double", "--host=pinned"), ("mixed", "")] {
        let options = format!("grid.mtx --device cpu --precision {precision}");
        let run = folder.succeeds(format!("bench {options} {host}").trim());
        assert_eq!(run.stderr.contains("grid: mixed precision"), precision == "mixed", "{run:?}");
        assert!(table(&run.stdout)[1][8].parse::<f64>().unwrap() <= 1e-13, "{run:?}");
        let run = folder.succeeds(&format!("solve {options} --json"));
        assert!(run.stdout.contains(&format!("\"mixed_precision\":{}", precision == "mixed")), "{run:?}");
    }
    assert_eq!(folder.run("solve grid.mtx --precision half").status, Some(2));
}

#[test]
fn shows_a_recovery() {
    let folder = Folder::with(&[("a.mtx", NEARLY_SINGULAR)]);
    let run = folder.succeeds("bench a.mtx --method lu --route fronts");
    assert_eq!(table(&run.stdout)[1][0], "sparsefront-cpu");
    let rungs = run.stderr.lines().find(|line| line.starts_with("a: rungs "));
    assert!(rungs.is_some_and(|line| line.contains("threshold_pivoting")), "{run:?}");
    assert!(run.stderr.contains("not a GPU's times"), "{run:?}");
}

#[test]
fn prints_a_row_for_each_batch() {
    let folder = Folder::with(&[
        ("twice", "coordinate real general\n2 2 4\n2 2 4\n1 1 3\n1 2 1\n1 1 -1"),
        ("z", "coordinate complex hermitian\n2 2 3\n1 1 2 0\n2 1 0 -1\n2 2 2 0"),
    ]);
    let run = folder.succeeds("bench --batch 11 twice z");
    let rows = table(&run.stdout);
    assert_eq!((rows.len(), rows[0].len()), (3, 9));
    for (row, (workload, factor_entries)) in rows[1..].iter().zip([("twice*11", "2"), ("z*11", "4")]) {
        assert_eq!(
            (row.len(), row[0], row[1], row[6], row[7]),
            (9, "sparsefront-cpu", workload, "nan", factor_entries)
        );
        assert!(row[2..6].iter().all(|time| time.parse::<f64>().unwrap() > 0.0), "{row:?}");
        assert!(row[8].parse::<f64>().unwrap() <= 1e-13, "{row:?}");
        assert!(run.stderr.contains(&format!("{workload}: 0 regrouped, 0 solved alone")), "{run:?}");
    }
}

#[test]
fn shows_what_a_batch_solves_alone_and_what_it_refuses() {
    let folder = Folder::with(&[("one", "array real general\n1 1\n2"), ("zero", "array real general\n1 1\n0")]);
    let run = folder.run("bench --batch 3 --method cholesky zero one");
    assert_eq!((run.status, &table(&run.stdout)[1][..2]), (Some(1), &["sparsefront-cpu", "one*3"][..]), "{run:?}");
    assert!(run.stderr.contains("error: zero: 3 of the batch's instances failed"), "{run:?}");
    assert!(run.stderr.contains("one*3: 0 regrouped, 3 solved alone"), "{run:?}");
    for count in ["0", "2147483648", "many"] {
        folder.assert_refuses(&format!("bench --batch {count} one"), 2, "--batch");
    }
}
