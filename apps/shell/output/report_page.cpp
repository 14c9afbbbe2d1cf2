#include "output/report_page.hpp"

namespace perdure::cli {
namespace {

constexpr std::string_view report_head = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1c2026; --faint: #5c6570; --rule: #dfe3e8;
  --ground: #f3f5f7; --same: #1a7f4b; --undecided: #9a6700; --different: #c4302b;
  --c0: #0b69b7; --c1: #d9730d; --c2: #7b4bc4; --c3: #0e8f8f; --c4: #c2408f; --c5: #6b7785 }
@media (prefers-color-scheme: dark) {
  :root { --page: #14171b; --ink: #e6e9ed; --faint: #9aa4b0; --rule: #30363e; --ground: #1f242a;
    --same: #4cc38a; --undecided: #e3b341; --different: #ff7b72;
    --c0: #58a6ff; --c1: #ffa657; --c2: #bc8cff; --c3: #39c5cf; --c4: #f778ba; --c5: #a5b0bd } }
body { max-width: 900px; margin: 0 auto; padding: 24px 16px 48px; background: var(--page);
  color: var(--ink); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0 0 8px; font-size: 26px }
h2 { margin: 28px 0 12px; padding-top: 20px; border-top: 1px solid var(--rule); font-size: 19px }
h3 { margin: 28px 0 8px; font-size: 16px }
h4 { margin: 0; font-size: 15px }
dl { display: grid; grid-template-columns: 90px 1fr; gap: 2px 12px; margin: 0 }
dt, th, figcaption, .legend, .note { color: var(--faint) }
dd, figure { margin: 0 }
.same { color: var(--same) } .undecided { color: var(--undecided) }
.different, .first { color: var(--different) }
.c0 { color: var(--c0) } .c1 { color: var(--c1) } .c2 { color: var(--c2) }
.c3 { color: var(--c3) } .c4 { color: var(--c4) } .c5 { color: var(--c5) }
.wide { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 5px 16px 5px 0; border-bottom: 1px solid var(--rule); text-align: left;
  vertical-align: top; white-space: nowrap }
th { font-weight: 500 }
td:first-child { min-width: 9em; white-space: normal }
.number { text-align: right }
.note, figcaption, .legend { font-size: 13px }
svg { display: block; width: 100%; overflow: visible; fill: currentColor }
.chart svg { min-width: 640px }
text { fill: var(--faint); font-size: 12px }
text.first, text.tolerance { fill: currentColor; font-weight: 600 }
.end { text-anchor: end } .middle { text-anchor: middle }
path.grid { stroke: var(--rule) }
path.first { stroke: currentColor }
path.tolerance { stroke: currentColor; stroke-dasharray: 6 4 }
.curve { fill: none; stroke: currentColor; stroke-width: 2; stroke-linecap: round }
.legend { display: flex; flex-wrap: wrap; gap: 2px 18px; margin: 4px 0 0; padding: 0;
  list-style: none; justify-content: center }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 6px;
  background: currentColor }
.legend .line { width: 16px; height: 3px; vertical-align: middle }
.ground { fill: var(--ground); stroke: var(--rule) }
)";

}  // namespace

std::string report_page(std::string_view style, const Markup& content) {
  return fmt::format("{}{}</style>\n{}", report_head, style, content.text());
}

}  // namespace perdure::cli
