//! A plotters backend that writes one page of PDF. Text becomes outlines, so a paper has no font to embed for it.

use std::convert::Infallible;

use pdf_writer::types::LineJoinStyle;
use pdf_writer::{Content, Finish, Pdf, Rect, Ref};
use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind,
};
use ttf_parser::{Face, OutlineBuilder};

use super::draw::FONT_SCALE;

/// The height of a capital, as a share of the font's size.
const CAPITAL: f32 = 0.73;

type Drawn = Result<(), DrawingErrorKind<Infallible>>;

/// A page on which y runs down, as plotters has it.
pub struct Page {
    content: Content,
    size: (u32, u32),
    font: Face<'static>,
}

impl Page {
    pub fn new(size: (u32, u32)) -> anyhow::Result<Self> {
        let mut content = Content::new();
        content.transform([1.0, 0.0, 0.0, -1.0, 0.0, size.1 as f32]);
        content.set_line_join(LineJoinStyle::RoundJoin);
        Ok(Self { content, size, font: Face::parse(dejavu::sans_condensed::regular(), 0)? })
    }

    pub fn finish(self) -> Vec<u8> {
        let (mut pdf, [catalog, tree, leaf, content]) = (Pdf::new(), [1, 2, 3, 4].map(Ref::new));
        pdf.catalog(catalog).pages(tree);
        pdf.pages(tree).kids([leaf]).count(1);
        let mut page = pdf.page(leaf);
        page.media_box(Rect::new(0.0, 0.0, self.size.0 as f32, self.size.1 as f32))
            .parent(tree)
            .contents(content);
        page.resources();
        page.finish();
        pdf.stream(content, &self.content.finish());
        pdf.finish()
    }

    /// A colour that is not opaque is mixed with the page's white.
    fn take_colour(&mut self, BackendColor { alpha, rgb }: BackendColor) {
        let [red, green, blue] =
            <[u8; 3]>::from(rgb).map(|own| 1.0 - alpha as f32 * (1.0 - f32::from(own) / 255.0));
        self.content.set_fill_rgb(red, green, blue).set_stroke_rgb(red, green, blue);
    }

    fn shape(
        &mut self,
        points: impl IntoIterator<Item = [f32; 2]>,
        style: &impl BackendStyle,
        fills: bool,
    ) -> Drawn {
        let mut points = points.into_iter();
        let Some([x, y]) = points.next().filter(|_| style.color().alpha > 0.0) else { return Ok(()) };
        self.take_colour(style.color());
        self.content.set_line_width(style.stroke_width() as f32).move_to(x, y);
        points.for_each(|[x, y]| _ = self.content.line_to(x, y));
        _ = if fills { self.content.fill_nonzero() } else { self.content.stroke() };
        Ok(())
    }
}

fn point((x, y): BackendCoord) -> [f32; 2] {
    [x as f32, y as f32]
}

impl DrawingBackend for &mut Page {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        self.size
    }

    fn ensure_prepared(&mut self) -> Drawn {
        Ok(())
    }

    fn present(&mut self) -> Drawn {
        Ok(())
    }

    fn draw_pixel(&mut self, (x, y): BackendCoord, colour: BackendColor) -> Drawn {
        self.draw_rect((x, y), (x + 1, y + 1), &colour, true)
    }

    fn draw_line<S: BackendStyle>(&mut self, from: BackendCoord, to: BackendCoord, style: &S) -> Drawn {
        self.draw_path([from, to], style)
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        path: I,
        style: &S,
    ) -> Drawn {
        self.shape(path.into_iter().map(point), style, false)
    }

    fn draw_rect<S: BackendStyle>(
        &mut self,
        from: BackendCoord,
        to: BackendCoord,
        style: &S,
        fills: bool,
    ) -> Drawn {
        self.shape([from, (to.0, from.1), to, (from.0, to.1), from].map(point), style, fills)
    }

    fn draw_circle<S: BackendStyle>(
        &mut self,
        centre: BackendCoord,
        radius: u32,
        style: &S,
        fills: bool,
    ) -> Drawn {
        let ([x, y], radius) = (point(centre), radius as f32);
        let angles = (0..=24u8).map(|step| (15.0 * f32::from(step)).to_radians().sin_cos());
        self.shape(angles.map(|(sin, cos)| [x + radius * cos, y + radius * sin]), style, fills)
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, place: BackendCoord) -> Drawn {
        self.take_colour(style.color());
        let (font, em) = (&self.font, f32::from(self.font.units_per_em()));
        let glyphs = text.chars().map(|character| font.glyph_index(character).unwrap_or_default());
        let advance = |glyph| f32::from(font.glyph_hor_advance(glyph).unwrap_or(0));
        let width: f32 = glyphs.clone().map(advance).sum();
        let left = match style.anchor().h_pos {
            HPos::Left => 0.0,
            HPos::Center => -width / 2.0,
            HPos::Right => -width,
        };
        let baseline = match style.anchor().v_pos {
            VPos::Top => -CAPITAL * em,
            VPos::Center => -CAPITAL * em / 2.0,
            VPos::Bottom => 0.0,
        };
        // A glyph's y runs up.
        let scale = (style.size() / FONT_SCALE) as f32 / em;
        let [[a, b], [c, d]] =
            [(1, 0), (0, -1)].map(|(x, y)| point(style.transform().transform(x, y)).map(|own| own * scale));
        let [x, y] = point(place);
        self.content
            .save_state()
            .transform([a, b, c, d, x, y])
            .transform([1.0, 0.0, 0.0, 1.0, left, baseline]);
        for glyph in glyphs {
            if font.outline_glyph(glyph, &mut Pen { content: &mut self.content, last: [0.0; 2] }).is_some() {
                self.content.fill_nonzero();
            }
            self.content.transform([1.0, 0.0, 0.0, 1.0, advance(glyph), 0.0]);
        }
        self.content.restore_state();
        Ok(())
    }
}

struct Pen<'a> {
    content: &'a mut Content,
    last: [f32; 2],
}

impl OutlineBuilder for Pen<'_> {
    fn move_to(&mut self, x: f32, y: f32) {
        self.content.move_to(x, y);
        self.last = [x, y];
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.content.line_to(x, y);
        self.last = [x, y];
    }

    /// PDF has only cubic curves.
    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        let [first, second] = [self.last, [x, y]].map(|[x, y]| [(x + 2.0 * x1) / 3.0, (y + 2.0 * y1) / 3.0]);
        self.curve_to(first[0], first[1], second[0], second[1], x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.content.cubic_to(x1, y1, x2, y2, x, y);
        self.last = [x, y];
    }

    fn close(&mut self) {
        self.content.close_path();
    }
}
