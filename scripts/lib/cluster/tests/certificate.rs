use garboard_cluster::certificate::Certificate;

/// From OpenSSL, with a serial number of 24 bytes and an end after 2049.
const DER: &[u8] = include_bytes!("long-serial.der");

#[test]
fn a_certificate_that_bends_the_standard_is_read_as_openssl_reads_it() {
    let certificate = Certificate(DER.into());
    assert_eq!(humantime::format_rfc3339(certificate.end().unwrap()).to_string(), "2081-10-05T20:33:55Z");
    let hash = "sha256:2bb15c9f78159ffd4ade8f2496c16b80c62c0162bd149ae41383ff9ededbf1bf";
    assert_eq!(certificate.key_hash().unwrap(), hash);
}

#[test]
fn one_that_is_cut_short_is_refused() {
    for cut in (0..DER.len()).map(|length| Certificate(DER[..length].into())) {
        assert!(cut.end().is_none() && cut.key_hash().is_err());
    }
}
