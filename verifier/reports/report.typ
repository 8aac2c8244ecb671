// Lays out a `Document` (document.py). Every value is a string from JSON, so none of it is read as markup.
#let doc = json(bytes(sys.inputs.document))

#let ink = rgb("#1b2430")
#let grey = rgb("#55606e")
#let hairline = 0.5pt + rgb("#d3d8df")
#let accent = rgb("#1f3a5f")
#let tones = (
  good: (ink: rgb("#17643a"), fill: rgb("#e9f5ee")),
  warning: (ink: rgb("#7d5200"), fill: rgb("#fdf4dc")),
  bad: (ink: rgb("#a51f1f"), fill: rgb("#fdecec")),
  neutral: (ink: accent, fill: rgb("#f1f4f8")),
)

// Drawn, so that it needs no font. It always stands beside its word, so screen readers skip it.
#let icon(tone, size) = pdf.artifact(box(width: size, height: size, {
  let pen = (paint: white, thickness: size * 0.12, cap: "round", join: "round")
  let through(..points) = place(curve(
    stroke: pen,
    curve.move(points.pos().first().map(n => n * size)),
    ..points.pos().slice(1).map(point => curve.line(point.map(n => n * size))),
  ))
  place(circle(radius: size / 2, fill: tones.at(tone).ink))
  if tone == "good" {
    through((0.28, 0.52), (0.44, 0.68), (0.73, 0.35))
  } else if tone == "bad" {
    through((0.33, 0.33), (0.67, 0.67))
    through((0.67, 0.33), (0.33, 0.67))
  } else if tone == "warning" {
    through((0.5, 0.26), (0.5, 0.55))
    through((0.5, 0.74), (0.5, 0.745))
  } else {
    through((0.31, 0.5), (0.69, 0.5))
  }
}))

// A long word may break between boxes. Unlike a zero-width space, a box adds nothing to the text that is copied.
#let breakable(value) = {
  let at = 0
  for word in value.matches(regex("\S{25,}")) {
    value.slice(at, word.start)
    for part in word.text.clusters().chunks(8) { box(part.join()) }
    at = word.end
  }
  value.slice(at)
}
#let lines(value) = value.split("\n").map(breakable).join(linebreak())
#let mono(value) = text(font: "DejaVu Sans Mono", size: 7.6pt, ligatures: false, lines(value))
#let quiet(body) = text(size: 8.8pt, fill: grey, body)

#let spans(value) = {
  if type(value) == str { lines(value) }
  else if type(value) == array { value.map(spans).join() }
  else if value.type == "mono" { mono(value.text) }
  else if value.type == "strong" { strong(lines(value.text)) }
  else if value.type == "quiet" { quiet(lines(value.text)) }
  else if value.type == "mark" {
    box(baseline: 0.14em, icon(value.tone, 0.9em))
    text(fill: tones.at(value.tone).ink, weight: "semibold", sym.space.nobreak + lines(value.text))
  }
}

#let banner(it) = block(
  width: 100%, inset: (x: 14pt, y: 12pt), breakable: false,
  fill: tones.at(it.tone).fill, stroke: (left: 3pt + tones.at(it.tone).ink),
  grid(columns: (auto, 1fr), column-gutter: 12pt, row-gutter: 9pt,
    grid.cell(rowspan: 2, align: horizon, icon(it.tone, 30pt)),
    text(size: 18pt, weight: "bold", fill: tones.at(it.tone).ink, it.word),
    text(size: 11.5pt, lines(it.sentence)),
  ),
)

#let facts(it) = table(
  columns: (37mm, 1fr), inset: (x: 0pt, y: 3.6pt), stroke: (x, y) => if y > 0 { (top: hairline) },
  ..it.rows.filter(row => row.at(1) != none)
    .map(((label, value)) => (pad(right: 6pt, text(fill: grey, lines(label))), spans(value))).flatten(),
)

#let rows(it) = {
  set text(size: 9.4pt)
  table(
    columns: if it.widths == () { it.columns.len() * (1fr,) } else {
      it.widths.map(width => if width == 0 { auto } else { width * 1fr })
    },
    inset: (x: 5pt, y: 4.5pt), stroke: (x, y) => (bottom: hairline), fill: (x, y) => if y == 0 { tones.neutral.fill },
    table.header(..it.columns.map(name => text(weight: "semibold", fill: accent, name))),
    ..it.rows.map(row => row.map(spans)).flatten(),
  )
}

#let timeline(it) = {
  set text(size: 9.4pt)
  let link(step) = {
    let gap = step.label == ""
    let rail = (left: (paint: rgb("#a9b2be"), thickness: 1pt, dash: if gap { "dotted" }))
    let dot = if step.tone == "neutral" { pdf.artifact(circle(radius: 2.6pt, fill: accent)) } else { icon(step.tone, 10pt) }
    let radius = if step.tone == "neutral" { 2.6pt } else { 5pt }
    // A step stays on one page, unless it might not fit on any.
    let cell = grid.cell.with(breakable: json.encode(step).len() > 3000)
    (
      cell(align: right, inset: (right: 11pt), strong(step.label)),
      cell(stroke: rail, inset: (left: 11pt), {
        if not gap { place(dx: -11pt - radius, dy: 3pt - radius, dot) }
        spans(step.text)
      }),
      cell(align: right, inset: (left: 8pt, right: 4pt), spans(step.aside)),
    )
  }
  grid(
    columns: (auto, 1fr, auto), inset: (y: 4.5pt),
    fill: (x, y) => if x > 0 and it.steps.at(y).tone == "bad" { tones.bad.fill },
    ..it.steps.map(link).flatten(),
  )
}

#let layouts = (
  banner: banner,
  facts: facts,
  table: rows,
  timeline: it => if it.steps != () { timeline(it) },
  heading: it => heading(level: 2, it.text),
  paragraph: it => par(spans(it.text)),
  bullets: it => (if it.numbered { enum } else { list })(..it.items.map(item => [#spans(item)])),
  code: it => block(width: 100%, inset: 8pt, radius: 2pt, fill: tones.neutral.fill, breakable: false, mono(it.text)),
)

#set document(
  title: (if doc.demo { "DEMO: " } else { "" }) + doc.title + ": " + doc.subtitle,
  author: doc.issuer,
)
#set text(font: "Libertinus Serif", size: 10.3pt, fill: ink, lang: "en", hyphenate: false, ligatures: false)
#set par(leading: 0.56em, spacing: 0.9em)
#set list(spacing: 0.62em, marker: text(fill: grey, sym.bullet))
#set enum(spacing: 0.8em)
#show heading.where(level: 1): set text(size: 13pt, fill: accent)
#show heading.where(level: 1): set block(above: 17pt, below: 8pt)
#show heading.where(level: 2): set text(size: 10.8pt)
#show heading.where(level: 2): set block(above: 13pt, below: 7pt)
#show title: set text(size: 23pt, fill: accent)
#show title: set block(below: 9pt)
#set page(
  paper: "a4",
  margin: (x: 21mm, top: 23mm, bottom: 21mm),
  header: {
    text(size: 8.5pt, tracking: 1.4pt, weight: "semibold", fill: accent, "COUNTERFOIL")
    h(1fr)
    if doc.demo {
      box(fill: tones.warning.fill, outset: (y: 3.5pt), inset: (x: 6pt), radius: 2pt,
        text(size: 9pt, weight: "bold", fill: tones.warning.ink, "DEMO: made from sample data, not evidence"))
    } else { quiet(doc.issuer) }
  },
  footer: context quiet({
    if doc.reference != "" { "Report " + doc.reference }
    h(1fr)
    counter(page).display((page, pages) => [Page #page of #pages], both: true)
  }),
  background: if doc.demo { rotate(-38deg, text(size: 150pt, weight: "bold", fill: rgb("#f6f6f4"), "DEMO")) },
)

#title(doc.title)
#block(below: 14pt, text(size: 12pt, fill: grey, lines(doc.subtitle)))

#let has-heading = false
#for section in doc.sections {
  if section.new_page { pagebreak(weak: true) }
  if section.title != "" {
    heading(level: 1, section.title)
    has-heading = true
  }
  for (at, it) in section.blocks.enumerate() {
    let introduces = it.type == "paragraph" and at + 1 < section.blocks.len()
    // PDF/UA refuses a second-level heading before any first-level one.
    if it.type == "heading" and not has-heading { heading(level: 1, it.text) }
    else if introduces { block(sticky: true, par(spans(it.text))) }
    else { layouts.at(it.type)(it) }
  }
}
