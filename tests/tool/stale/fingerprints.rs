//! The runtime finds the fingerprints that kernlift takes, in any bytes at all.

use std::collections::BTreeSet;
use std::fmt::Write;

use kernlift::base::Target;
use kernlift::source::fingerprint::{Interests, Segments};

use crate::common::Project;

const FRAGMENTS: &[u8] = b"a|b|p|N|1'0|.|;|;|{|}|= {|=|&|+|-|(|)| | |\n|\n|\r\n|\r|\\\n|\\ \r\n|\\|/|*|/*|*/|//|\"|'|\"s\"|\0|\xE9|\
    \xEF\xBB\xBF|\n#if a\n|\n#else\n|\n#endif\n|#|\n#define N|\n#undef N\n|\n#pragma kernlift |extent(|// kernlift kernel ";

#[test]
fn both_readers_agree_on_random_text() {
    let fragments: Vec<&[u8]> = FRAGMENTS.split(|&byte| byte == b'|').collect();
    let (project, mut random) = (Project::new(&[]), fastrand::Rng::with_seed(1));
    let one = |name: &str| BTreeSet::from([name.to_string()]);
    let mut cases = String::new();
    for case in 0..400 {
        let text: Vec<u8> =
            (0..random.usize(..120)).flat_map(|_| *random.choice(&fragments).unwrap()).copied().collect();
        let reads_strings = random.bool();
        let segments = Segments::of(&text, reads_strings);
        let function = random.choice(&segments.all).unwrap().function;
        let interests = Interests { macros: one("N"), assigned: one("p"), named: one("b"), function, reads_strings };
        let (tally, pieces) = segments.fingerprints(&interests, &[0..segments.all.len(), 1..2]);
        let pieces: String = pieces.iter().map(|piece| format!("{{{}, {:#x}}}, ", piece.length, piece.hash)).collect();
        project.write(&case.to_string(), text);
        let source = format!("{{\"{case}\", {tally:#x}, (const kernlift_piece[]){{{pieces}{{0, 0}}}}}}");
        writeln!(cases, "{{{source}, {function:#x}, {}}},", i32::from(reads_strings)).unwrap();
    }
    project.write("runtime.h", kernlift::runtime::text(Target::OpenCl));
    project.write("cases.h", cases);
    project.write("main.c", include_str!("fingerprints.c"));
    let build = "cc -Wall -Wextra -Werror -fsanitize=address,undefined -fno-sanitize-recover=all main.c";
    assert_eq!(project.ok(&format!("{build} && ./a.out")).stdout, "");
}
