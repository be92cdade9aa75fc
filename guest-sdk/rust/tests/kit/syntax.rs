use garboard_sdk::syntax::{is_dns_name, url_fault};

const SCHEMES: [&str; 2] = ["https", "file"];

#[test]
fn urls_are_told_from_what_only_looks_like_one() {
    for url in [
        "https://example.com",
        "https://[::1]:8443/a?b=c#d",
        "https://{os}.example.com/v{minor}",
        "file:///srv",
    ] {
        assert_eq!(url_fault(url, &SCHEMES), None, "{url}");
    }
    for (url, why) in [
        ("example.com", "start it with https:// or file://"),
        ("https://", "no host"),
        ("https://[::g]", "no host"),
        ("https://example.com:0", "a port"),
        ("https://example.com:+1", "a port"),
        ("https://a.example.com https://b.example.com", "give one URL"),
        ("https://ops:hunter2@example.com", "password"),
        ("ops:hunter2@example.com", "password"),
        ("https://ops:hunter2/x@example.com", "a port"),
    ] {
        let fault = url_fault(url, &SCHEMES).unwrap_or_default();
        assert!(fault.contains(why) && !fault.contains("hunter2"), "{url}: {fault}");
    }
}

#[test]
fn nothing_that_passes_can_leave_its_quotes_or_its_line() {
    let pieces: Vec<_> = "a,Z,7,.,-,/,:,@,[,],::1,%,é,\",\\,\n,\r,\t, ,`,\0".split(',').collect();
    let (mut seed, mut passed) = (7_u64, [0, 0]);
    for _ in 0..20_000 {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let [length, picks @ ..] = seed.to_be_bytes();
        let picks = picks.iter().take(usize::from(length) % 7);
        let text: String = picks.map(|pick| pieces[usize::from(*pick) % pieces.len()]).collect();
        let is_risky = text.starts_with('-') || text.contains(['"', '\\', '\n', '\r', '\t', ' ', '`', '\0']);
        let verdicts = [url_fault(&format!("https://{text}"), &SCHEMES).is_none(), is_dns_name(&text)];
        assert!(!(is_risky && verdicts.contains(&true)), "{text:?}");
        passed = [0, 1].map(|which| passed[which] + usize::from(verdicts[which]));
    }
    assert!(passed.iter().all(|count| *count > 100), "{passed:?}");
}
