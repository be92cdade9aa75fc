//! Regular expressions over bytes, since output need not be UTF-8.

pub fn pattern(text: &str) -> regex::bytes::Regex {
    regex::bytes::RegexBuilder::new(text)
        .unicode(false)
        .build()
        .expect("each pattern is a constant that the tests use")
}
