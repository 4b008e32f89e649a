//! Styles. They use the terminal's own palette and background, so they suit light and dark, and
//! none relies on colour alone.

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;
use ttd_replayer::syntax::highlight::TokenClass;
use ttd_replayer::text::inert;

pub const PLAIN: Style = Style::new();
pub const FAINT: Style = PLAIN.add_modifier(Modifier::DIM);
pub const STRONG: Style = PLAIN.add_modifier(Modifier::BOLD);
pub const SELECTED: Style = PLAIN.add_modifier(Modifier::REVERSED);
pub const ACCENT: Style = STRONG.fg(Color::Blue);
pub const NAME: Style = PLAIN.fg(Color::Blue);
pub const CHANGED: Style = STRONG.fg(Color::Magenta);
pub const VALUE: Style = PLAIN.fg(Color::Cyan).add_modifier(Modifier::ITALIC);
pub const ERROR: Style = STRONG.fg(Color::Red);
pub const STDERR: Style = PLAIN.fg(Color::Red);
pub const FAILING: Style = ERROR.add_modifier(Modifier::UNDERLINED);
pub const MARK: Style = STRONG.fg(Color::Green);

pub fn token(class: TokenClass) -> Style {
    match class {
        TokenClass::Keyword => PLAIN.fg(Color::Magenta),
        TokenClass::Constant => NAME,
        TokenClass::String => PLAIN.fg(Color::Green),
        TokenClass::Comment => FAINT,
        TokenClass::Definition => ACCENT,
        TokenClass::Name | TokenClass::Attribute => PLAIN,
    }
}

/// The one way in which text reaches the screen, so that none can act as a control code.
pub fn span(text: impl AsRef<str>, style: Style) -> Span<'static> {
    Span::styled(inert(&text.as_ref().replace('\t', "    ")), style)
}
