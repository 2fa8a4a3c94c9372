//! `bench`.

use crate::folder::{Folder, SMALL};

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
    let folder = Folder::with(&[("good.mtx", SMALL), ("negative.mtx", "array real general\n1 1\n-1")]);
    for (files, status) in [("negative.mtx absent.mtx good.mtx", 1), ("absent.mtx good.mtx negative.mtx", 2)] {
        let run = folder.run(&format!("bench {files}"));
        assert_eq!(run.status, Some(status), "{run:?}");
        assert_eq!(table(&run.stdout).iter().map(|row| row[1]).collect::<Vec<_>>(), ["workload", "good"]);
        assert!(run.stderr.contains("error: negative.mtx: ") && run.stderr.contains("error: absent.mtx: "), "{run:?}");
    }
}
