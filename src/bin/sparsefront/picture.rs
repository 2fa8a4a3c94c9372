//! Drawing the densities of a matrix and of its factors side by side, as a PNG of fixed size.

use std::io::{self, Write};

/// The pixels along the longer side of a matrix, the fewest along its shorter, and those around each.
const SIDE: usize = 600;
const LEAST_SIDE: usize = 12;
const MARGIN: usize = 16;

const WIDTH: usize = 2 * SIDE + 3 * MARGIN;
const HEIGHT: usize = SIDE + 2 * MARGIN;

type Colour = [u8; 3];

const PAPER: Colour = [232, 232, 232];
const EMPTY: Colour = [255, 255, 255];

/// The colours of the sparsest and of the densest cell, on the left and on the right.
const INKS: [[Colour; 2]; 2] = [[[150, 195, 230], [8, 40, 100]], [[250, 185, 125], [120, 30, 4]]];

/// A division of the rows or the columns into bands, each of which is at least one pixel wide.
#[derive(Clone, Copy)]
pub struct Bands {
    len: usize,
    count: usize,
    pixels: usize,
}

impl Bands {
    fn new(len: usize, longer: usize) -> Self {
        let pixels = (SIDE as u64 * len as u64).checked_div(longer as u64).map_or(SIDE, |pixels| pixels as usize);
        let pixels = pixels.max(LEAST_SIDE);
        Self { len, count: len.clamp(1, pixels), pixels }
    }

    pub fn of(self, index: usize) -> usize {
        (index as u64 * self.count as u64 / self.len as u64) as usize
    }

    fn width(self, band: usize) -> f64 {
        let start = |band: usize| (band as u64 * self.len as u64).div_ceil(self.count as u64);
        (start(band + 1) - start(band)) as f64
    }

    fn at_pixel(self, pixel: usize) -> usize {
        pixel * self.count / self.pixels
    }
}

/// The number of a matrix's entries in each cell of a grid.
pub struct Density {
    rows: Bands,
    pub cols: Bands,
    counts: Vec<u64>,
}

impl Density {
    pub fn new(rows: usize, cols: usize) -> Self {
        let [rows, cols] = [rows, cols].map(|len| Bands::new(len, rows.max(cols)));
        Self { rows, cols, counts: vec![0; rows.count * cols.count] }
    }

    pub fn add(&mut self, row: usize, col: usize, count: u64) {
        self.counts[self.rows.of(row) * self.cols.count + self.cols.of(col)] += count;
    }

    /// The colour of each cell, by the logarithm of the share of it that entries fill.
    fn colours(&self, [light, dark]: [Colour; 2]) -> Vec<Colour> {
        let area = |cell: usize| self.rows.width(cell / self.cols.count) * self.cols.width(cell % self.cols.count);
        let level = |(cell, &count): (usize, &u64)| (count > 0).then(|| (count as f64 / area(cell)).ln());
        let levels = || self.counts.iter().enumerate().map(level);
        let densest = levels().flatten().fold(f64::MIN, f64::max);
        // Densities within a factor of e differ only because the cells differ in size, so the range is at least that.
        let range = levels().flatten().map(|level| densest - level).fold(1.0, f64::max);
        let shade = |level: f64| {
            let mix =
                |k: usize| f64::from(dark[k]) + (f64::from(light[k]) - f64::from(dark[k])) * (densest - level) / range;
            [0, 1, 2].map(|k| mix(k) as u8)
        };
        levels().map(|level| level.map_or(EMPTY, shade)).collect()
    }
}

/// Draws a matrix on the left and its factors, if it has any, on the right.
pub fn write(sink: impl Write, panels: [Option<Density>; 2]) -> io::Result<()> {
    let mut pixels = vec![PAPER; WIDTH * HEIGHT];
    for (side, density) in panels.iter().enumerate() {
        let Some(density @ Density { rows, cols, .. }) = density else { continue };
        let colours = density.colours(INKS[side]);
        let top = MARGIN + (SIDE - rows.pixels) / 2;
        let left = MARGIN + side * (SIDE + MARGIN) + (SIDE - cols.pixels) / 2;
        for (y, x) in (0..rows.pixels).flat_map(|y| (0..cols.pixels).map(move |x| (y, x))) {
            pixels[(top + y) * WIDTH + left + x] = colours[rows.at_pixel(y) * cols.count + cols.at_pixel(x)];
        }
    }
    let mut encoder = png::Encoder::new(sink, WIDTH as u32, HEIGHT as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.as_flattened())?;
    Ok(writer.finish()?)
}
