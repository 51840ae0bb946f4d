// What a search means, in the SVG and in the page.
"use strict";

// A flag for each text. Plain text comes first, since "[gc]" as a regular expression would match nearly all.
function findMatches(texts, query) {
  const plain = texts.map((text) => text.toLowerCase().includes(query.toLowerCase()));
  if (plain.includes(true)) return plain;
  try {
    const pattern = new RegExp(query, "i");
    return texts.map((text) => pattern.test(text));
  } catch {
    return plain;
  }
}
