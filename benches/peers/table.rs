//! The results as a page of Markdown.

use std::fmt::{Error, Write};

use crate::results::{Comparison, HOW_RECORDED, OURS, PHASES, Results, SHARES, rounded};

fn heading(page: &mut String, title: &str, labels: &[&str], numbers: &[&str]) -> Result<(), Error> {
    let (names, rules) = ([labels, numbers].concat(), " --- |".repeat(labels.len()) + &" ---: |".repeat(numbers.len()));
    writeln!(page, "\n## {title}\n\n| {} |\n|{rules}", names.join(" | "))
}

/// What values on the host add to a refactorization, for the workloads that have been timed both ways.
fn from_the_host(page: &mut String, results: &Results) -> Result<(), Error> {
    let staged = results.rows.iter().filter(|row| row.solver == "sparsefront-host");
    let pairs: Vec<_> = staged.filter_map(|row| Some((row, results.find(OURS, &row.workload)?))).collect();
    if !pairs.is_empty() {
        let columns =
            ["values, MB", "from the GPU", "more from the host", "more from pinned memory", "the values at 25 GB/s"];
        heading(page, "Milliseconds of a refactorization from the host", &["workload"], &columns)?;
    }
    for (staged, on_gpu) in pairs {
        let ([_, _, from_host, .., bytes], base) = (staged.numbers, on_gpu.numbers[2]);
        let pinned = results.find("sparsefront-pinned", &staged.workload).map_or(f64::NAN, |row| row.numbers[2]);
        let cells = [bytes / 1e6, base, from_host - base, pinned - base, bytes / 25e6].map(rounded);
        writeln!(page, "| {} | {} |", staged.workload, cells.join(" | "))?;
    }
    Ok(())
}

pub fn write(results: &Results) -> Result<String, Error> {
    let page = &mut String::from(
        "# Results\n\n`cargo bench --bench peers` writes this page. [Benchmarks](../benchmarks.md) has the method.\n",
    );
    writeln!(page, "{}", HOW_RECORDED.join("\n"))?;

    if let all @ [_, ..] = &results.comparisons()[..] {
        heading(page, "Speed-up over cuDSS's recorded time", &["workload"], &PHASES)?;
        for (name, speed_ups, _) in all.iter().flat_map(Comparison::lines) {
            let cell = |gain: f64| if gain < 1.0 { format!("**{gain:.2}, a loss**") } else { format!("{gain:.2}") };
            writeln!(page, "| {name} | {} |", speed_ups.map(cell).join(" | "))?;
        }
        let columns = ["factor entries", "device memory, MB", "over the factor's size", SHARES[0], SHARES[1]];
        heading(page, "Memory, and the share of the card's limits", &["workload"], &columns)?;
        for (row, _) in all.iter().flat_map(|comparison| &comparison.speed_ups) {
            let ([.., entries, _, _, factor, _, memory, _], [flops, bytes]) = (row.numbers, row.shares());
            let cells = [entries, memory / 1e6, memory / factor, flops, bytes].map(rounded);
            writeln!(page, "| {} | {} |", row.workload, cells.join(" | "))?;
        }
    }

    from_the_host(page, results)?;

    heading(page, "Milliseconds", &["workload", "solver"], &[&PHASES[..], &["backward error"]].concat())?;
    let mut done = Vec::new();
    for workload in results.rows.iter().filter(|row| row.recorded.is_none()).map(|row| &row.workload) {
        if done.contains(&workload) {
            continue;
        }
        done.push(workload);
        for (k, row) in results.rows.iter().filter(|row| &row.workload == workload).enumerate() {
            let times: Vec<_> = row.numbers[..5].iter().copied().map(rounded).collect();
            let (name, mark) =
                (if k == 0 { workload } else { "" }, if row.recorded.is_some() { ", recorded" } else { "" });
            writeln!(page, "| {name} | {}{mark} | {} | {:.0e} |", row.solver, times.join(" | "), row.numbers[6])?;
        }
    }
    Ok(std::mem::take(page))
}
