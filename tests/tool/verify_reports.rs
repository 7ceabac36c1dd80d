//! `verify`'s web page and JUnit XML.

use crate::common::{Project, assert_contains};
use crate::{CHAIN, TWICE, program, single};

fn element<'a>(xml: &'a roxmltree::Document, name: &str) -> Vec<roxmltree::Node<'a, 'a>> {
    xml.descendants().filter(|node| node.has_tag_name(name)).collect()
}

#[test]
fn the_page_holds_source_kernel_errors_and_times_and_keeps_text_as_text() {
    let source = TWICE.replace("+ i;", "+ i; /* </pre><script>alert(1)</script> */");
    let project = Project::new(&[("a<b>&.c", &program(&source, "twice(100, v);"))]);
    let report = project.ok("kernlift verify . --report ../page.html --format json").json();
    assert!(
        report["timing"]["startup_ms"].as_f64() > Some(0.0)
            && report["timing"]["kernels"][0]["kernel_ms"].as_f64() > Some(0.0)
    );
    let page = project.read("../page.html");
    for part in
        ["PASSED", "i &lt; n; i++", "there and back", "kernel void twice", "start-up", "transfers", "a&lt;b&gt;&amp;.c"]
    {
        assert_contains(&page, part);
    }
    assert!(["<script", "<b>", "src=", "href=", "url("].iter().all(|part| !page.contains(part)), "{page}");

    project.ok("kernlift rewrite . --write && sed -i.old 's/2 \\* /3 * /' *.cl");
    project.sh("kernlift verify . --report ../page.html").exits(1);
    for part in ["FAILED", "v[1] is 3 on the host and 4 on the device", "3 * v[i]"] {
        assert_contains(&project.read("../page.html"), part);
    }
}

#[test]
fn junit_has_a_test_for_each_mark_and_for_the_output() {
    let unused = TWICE.replace("static void twice", "void unused");
    let prints = "twice(100, v); printf(\"<\\1%d>\\n\", !getenv(\"KERNLIFT_VERIFY_REPORT\"));";
    let project = single(&format!("#include <stdlib.h>\n{TWICE}{unused}"), prints);
    let printed = project.sh("kernlift verify a.c --format junit --junit ../report.xml").exits(1).stdout;
    assert_eq!(printed, project.read("../report.xml"));
    let xml = roxmltree::Document::parse(&printed).unwrap();
    let cases =
        element(&xml, "testcase").into_iter().map(|case| (case.attribute("name").unwrap(), case.has_children()));
    assert_eq!(Vec::from_iter(cases), [("twice", false), ("unused", true), ("status and output", true)]);
    assert_eq!(element(&xml, "testsuite")[0].attribute("failures"), Some("2"));
}

#[test]
fn a_refused_mark_reaches_both_reports() {
    let project = single(CHAIN, "chain(100, v);");
    let printed = project.sh("kernlift verify a.c --format junit --report page.html").exits(1).stdout;
    let xml = roxmltree::Document::parse(&printed).unwrap();
    assert_contains(element(&xml, "failure")[0].text().unwrap(), "K0303");
    assert_contains(&project.read("page.html"), "K0303");
    project.sh("kernlift explain a.c --format junit").exits(2);
}
