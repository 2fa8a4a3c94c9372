//! Checks that each `repr(C)` structure in `src/` and its twin in `kernels/` have the same layout.
//!
//! The Rust definition is the single source of truth, and its documentation names the twin:
//!
//! ```text
//! /// Mirrors `Tile` in `kernels/common/front.cuh`.
//! ```
//!
//! This module reads the definitions from the sources, so none can be forgotten, and lays them out by the rules of
//! `repr(C)`. For each it writes assertions on the twin's size and on the name, offset and type of every field. They
//! are appended to the twin's header, so NVRTC checks them in every program that includes it. The library has no part
//! in any of this, and its users compile the headers as they are.
//!
//! A field may be a number, a mirrored structure, an array, or a `Pointer` to one of those or to `T`. A `Pointer<()>`
//! matches any pointer, and a pointer to an array matches a pointer to anything of that size. Whatever else this
//! module meets fails the test.

use std::fs;
use std::path::{Path, PathBuf};

/// Rust's numbers, with their names in CUDA and their sizes.
const NUMBERS: [(&str, &str, usize); 8] = [
    ("u8", "unsigned char", 1),
    ("u16", "unsigned short", 2),
    ("i32", "int", 4),
    ("u32", "unsigned", 4),
    ("f32", "float", 4),
    ("i64", "long long", 8),
    ("u64", "unsigned long long", 8),
    ("f64", "double", 8),
];

/// What the assertions use, since NVRTC has no standard library. Rust's `Pointer` does not say whether it is `const`.
const HELPERS: &str = "
#ifndef OFFSET_OF
#define OFFSET_OF(Structure, field) __INTADDR__(&((Structure*)0)->field)
template <class A, class B> constexpr bool same_type = false;
template <class A> constexpr bool same_type<A, A> = true;
template <class A> constexpr bool holds_address = false;
template <class A> constexpr bool holds_address<A*> = true;
template <class A> constexpr bool same_type<const A*, A*> = true;
#endif
";

/// A `repr(C)` structure, and one twin of it.
#[derive(Clone)]
pub struct Mirror {
    file: PathBuf,
    pub name: String,
    /// The name and type of each field, as they are written in Rust.
    pub fields: Vec<(String, String)>,
    twin: String,
    /// The twin's file, within `kernels/`.
    header: String,
}

pub struct Mirrors {
    pub all: Vec<Mirror>,
    /// The lines of the sources that define type aliases and constants.
    sources: String,
}

/// A type as CUDA writes it, with its size and alignment.
struct Layout {
    cuda: String,
    size: usize,
    align: usize,
}

impl Mirrors {
    /// Reads every `repr(C)` structure in `src/`.
    pub fn read() -> Self {
        let mut mirrors = Self { all: Vec::new(), sources: String::new() };
        mirrors.read_folder(Path::new("src"));
        mirrors
    }

    fn read_folder(&mut self, folder: &Path) {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        for entry in fs::read_dir(root.join(folder)).unwrap() {
            let path = folder.join(entry.unwrap().file_name());
            if path == Path::new("src/device/loading") {
                // Its structures are the driver's, and no kernel reads them.
                continue;
            } else if root.join(&path).is_dir() {
                self.read_folder(&path);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let text = fs::read_to_string(root.join(&path)).unwrap();
                self.all.extend(parse(&path, &text).unwrap_or_else(|fault| panic!("{fault}")));
                self.sources.extend(text.lines().filter(|line| line.contains("const ") || line.contains("type ")));
            }
        }
    }

    /// The kernels' files, each followed by the assertions on the twins that it defines.
    pub fn checked(&self, files: &[(&'static str, &str)]) -> &'static [(&'static str, &'static str)] {
        for Mirror { name, twin, header, .. } in &self.all {
            let defines = |&(path, text): &(&str, &str)| path == header && text.contains(&format!(" {twin} {{"));
            assert!(files.iter().any(defines), "{name} mirrors {twin}, which kernels/{header} does not define");
        }
        let checked = files.iter().map(|&(path, text)| {
            let assertions = self.all.iter().filter(|mirror| mirror.header == path).map(|own| self.assertions(own));
            (path, &*[text, HELPERS, &assertions.collect::<String>()].concat().leak())
        });
        checked.collect::<Vec<_>>().leak()
    }

    fn assertions(&self, mirror: &Mirror) -> String {
        let (twin, (layout, offsets)) = (&mirror.twin, self.lay_out(mirror));
        let require =
            |condition: String, fact: String| format!("static_assert({condition}, \"{}: {fact}\");\n", mirror.label());
        let mut text = require(format!("sizeof({twin}) == {}", layout.size), format!("the size is {}", layout.size));
        for ((field, rust), offset) in mirror.fields.iter().zip(offsets) {
            let has_type = match pointee(rust) {
                Some("()") => format!("holds_address<decltype({twin}::{field})>"),
                Some(array) if array.starts_with('[') => {
                    format!("sizeof(*{twin}::{field}) == {}", self.layout(mirror, array).size)
                }
                _ => format!("same_type<decltype({twin}::{field}), {}>", self.layout(mirror, rust).cuda),
            };
            text += &require(has_type, format!("{field} has type {rust}"));
            text += &require(format!("OFFSET_OF({twin}, {field}) == {offset}"), format!("{field} is at {offset}"));
        }
        // A field that only the twin has could hide in padding, but a structured binding must name every field.
        // The second parameter keeps the functions apart where two structures have the same twin.
        let names = mirror.fields.iter().map(|(field, _)| &**field).collect::<Vec<_>>().join(", ");
        let binding = format!("[[maybe_unused]] auto [{names}] = twin;");
        text + &format!("DEVICE void has_no_other_field({twin} twin, char (*)[__LINE__]) {{ {binding} }}\n")
    }

    /// The layout that `repr(C)` gives a structure, and the offsets of its fields.
    fn lay_out(&self, mirror: &Mirror) -> (Layout, Vec<usize>) {
        let (mut end, mut align, mut offsets) = (0_usize, 1, Vec::new());
        for (_, rust) in &mirror.fields {
            let field = self.layout(mirror, rust);
            let offset = end.next_multiple_of(field.align);
            offsets.push(offset);
            (end, align) = (offset + field.size, align.max(field.align));
        }
        (Layout { cuda: mirror.twin.clone(), size: end.next_multiple_of(align), align }, offsets)
    }

    /// The layout of a type that a field of `owner` has or points to.
    fn layout(&self, owner: &Mirror, rust: &str) -> Layout {
        if let Some(pointee) = pointee(rust) {
            let cuda = if matches!(pointee, "T" | "()") { "T".into() } else { self.layout(owner, pointee).cuda };
            return Layout { cuda: cuda + "*", size: 8, align: 8 };
        }
        if let Some((element, len)) = between(rust, "[", "]").and_then(|array| array.split_once("; ")) {
            let len: usize = self.defined(&format!("const {len}: usize")).unwrap_or(len).parse().unwrap();
            let Layout { cuda, size, align } = self.layout(owner, element);
            return Layout { cuda: format!("{cuda}[{len}]"), size: len * size, align };
        }
        if let Some(&(_, cuda, size)) = NUMBERS.iter().find(|number| number.0 == rust) {
            return Layout { cuda: cuda.into(), size, align: size };
        }
        // Of two structures with one name, that of the owner's file is meant.
        let named = self.all.iter().filter(|mirror| mirror.name == rust.trim_end_matches("<T>"));
        if let Some(mirror) = named.min_by_key(|mirror| mirror.file != owner.file) {
            return self.lay_out(mirror).0;
        }
        let alias = self.defined(&format!("type {rust}"));
        self.layout(owner, alias.unwrap_or_else(|| panic!("{}: the layout of {rust} is unknown", owner.label())))
    }

    /// The right-hand side of the only definition in the sources that starts with `heading`.
    fn defined(&self, heading: &str) -> Option<&str> {
        let start = format!("{heading} = ");
        assert!(self.sources.matches(&start).count() <= 1, "`{heading}` is defined more than once");
        between(&self.sources, &start, ";")
    }
}

impl Mirror {
    /// How messages name the structure.
    pub fn label(&self) -> String {
        format!("{} in {}", self.name, self.file.display())
    }
}

/// The `repr(C)` structures of one file, which rustfmt has formatted.
pub fn parse(file: &Path, text: &str) -> Result<Vec<Mirror>, String> {
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let is_code = |line: &&str| !line.is_empty() && !line.starts_with("//") && !line.starts_with("#[");
    let mut mirrors = Vec::new();
    for at in (0..lines.len()).filter(|&at| lines[at].contains("repr(C") && !lines[at].starts_with("//")) {
        let fault = |cause: &str| format!("{}:{}: {cause}", file.display(), at + 1);
        let mut code = lines[at..].iter().copied().filter(is_code);
        let name = code.next().and_then(|heading| between(heading, "struct ", " {"));
        let name = name.filter(|_| lines[at] == "#[repr(C)]").ok_or(fault("expected a plain repr(C) structure"))?;
        let field = |line: &str| {
            let (name, rust) = line.strip_suffix(',')?.split_once(": ")?;
            Some((name.rsplit(' ').next()?.to_owned(), rust.to_owned()))
        };
        let fields: Option<Vec<_>> = code.take_while(|&line| line != "}").map(field).collect();
        let fields = fields.ok_or(fault("expected one field on each line"))?;

        let is_above = |line: &&str| line.starts_with("///") || line.starts_with("#[");
        let above = &lines[at - lines[..at].iter().rev().copied().take_while(is_above).count()..at];
        let documentation: String = above.iter().filter_map(|line| line.strip_prefix("///")).collect();
        if documentation.contains("Ranks exchange it as bytes") {
            continue;
        }
        let unnamed = || fault("a repr(C) structure must name its twin: Mirrors `Twin` in `kernels/its/file.cuh`.");
        for mention in documentation.split_once("Mirrors ").ok_or_else(unnamed)?.1.split(" and `") {
            let twin = mention.trim_start_matches('`').split('`').next().ok_or_else(unnamed)?.to_owned();
            let header = between(mention, "` in `kernels/", "`").ok_or_else(unnamed)?.to_owned();
            let name = name.trim_end_matches("<T>").to_owned();
            mirrors.push(Mirror { file: file.to_owned(), name, fields: fields.clone(), twin, header });
        }
    }
    Ok(mirrors)
}

fn pointee(rust: &str) -> Option<&str> {
    rust.strip_prefix("Pointer<")?.strip_suffix('>')
}

/// The text after the first `start`, up to the next `end`.
fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}
