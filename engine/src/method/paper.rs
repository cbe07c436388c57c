//! The paper that a method is from, as a short citation and as BibTeX.

#[derive(Clone, Copy)]
pub(crate) struct Paper {
    /// The full names, each with the family name last, between commas.
    pub authors: &'static str,
    pub title: &'static str,
    /// The conference and its year, where our copy of the paper gives them.
    pub venue: Option<(&'static str, u16)>,
}

impl Paper {
    fn family_names(self) -> Vec<&'static str> {
        self.authors.split(", ").filter_map(|name| name.rsplit(' ').next()).collect()
    }

    pub fn citation(self) -> String {
        let names = match self.family_names()[..] {
            [first, _, _, ..] => format!("{first} et al."),
            ref few => few.join(" and "),
        };
        self.venue.map_or_else(|| format!("{names}, {}", self.title), |(_, year)| format!("{names} {year}"))
    }

    /// The key is the first family name, the year and the title's first word, as in `wang2021tent`.
    pub fn bibtex(self) -> String {
        let (kind, year, venue) =
            self.venue.map_or(("misc", String::new(), String::new()), |(name, year)| {
                (
                    "inproceedings",
                    year.to_string(),
                    format!(",\n  booktitle = {{{name}}},\n  year = {{{year}}}"),
                )
            });
        let word: String = self.title.chars().take_while(char::is_ascii_alphanumeric).collect();
        let key = format!("{}{year}{word}", self.family_names()[0]).to_lowercase();
        let authors = self.authors.replace(", ", " and ");
        format!("@{kind}{{{key},\n  author = {{{authors}}},\n  title = {{{{{}}}}}{venue}\n}}", self.title)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_names_every_author_and_keeps_the_titles_capitals() {
        let paper =
            Paper { authors: "Jae-Hong Lee, A B. Chang", title: "CMF: On", venue: Some(("ICLR", 2024)) };
        assert_eq!(paper.citation(), "Lee and Chang 2024");
        assert_eq!(
            paper.bibtex(),
            "@inproceedings{lee2024cmf,\n  author = {Jae-Hong Lee and A B. Chang},\n  title = {{CMF: On}},\n  \
             booktitle = {ICLR},\n  year = {2024}\n}"
        );
    }
}
