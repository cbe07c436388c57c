//! The standard corruptions, as the field's tables order and head them.

const HEADINGS: [(&str, &str); 15] = [
    ("gaussian_noise", "Gauss."),
    ("shot_noise", "Shot"),
    ("impulse_noise", "Impul."),
    ("defocus_blur", "Defoc."),
    ("glass_blur", "Glass"),
    ("motion_blur", "Motion"),
    ("zoom_blur", "Zoom"),
    ("snow", "Snow"),
    ("frost", "Frost"),
    ("fog", "Fog"),
    ("brightness", "Brit."),
    ("contrast", "Contr."),
    ("elastic_transform", "Elastic"),
    ("pixelate", "Pixel"),
    ("jpeg_compression", "JPEG"),
];

/// Returns a domain's place in the usual order, and its severity.
pub fn find(domain: &str) -> Option<(usize, u8)> {
    let (name, severity) = domain.split_once(':')?;
    Some((HEADINGS.iter().position(|(own, _)| *own == name)?, severity.parse().ok()?))
}

/// Returns the severity of these domains, if all are standard corruptions at the same one.
pub fn shared_severity(domains: &[&str]) -> Option<u8> {
    let (_, first) = find(domains.first()?)?;
    domains.iter().all(|domain| find(domain).is_some_and(|(_, own)| own == first)).then_some(first)
}

pub fn short_heading(domain: &str) -> &str {
    find(domain).map_or(domain, |(place, _)| HEADINGS[place].1)
}
