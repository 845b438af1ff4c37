// Reads the cases of cases.py. Fails if a renderer refuses one, or shows other text than it should.

const katex = require("katex");

function mathjax(root, extensions) {
  const load = (path) => require(`${root}/js/${path}.js`);
  for (const name of ["base/Base", "ams/Ams", "textmacros/TextMacros"]) {
    load(`input/tex/${name}Configuration`);
  }
  load("handlers/html").RegisterHTMLHandler(load("adaptors/liteAdaptor").liteAdaptor());
  const InputJax = new (load("input/tex").TeX)({
    packages: ["base", "ams", ...extensions],
    formatError: (_, error) => {
      throw error;
    },
  });
  const page = load("mathjax").mathjax.document("", { InputJax });
  const visitor = new (load("core/MmlTree/SerializedMmlVisitor").SerializedMmlVisitor)();
  const end = load("core/MathItem").STATE.CONVERT;
  return (latex) => visitor.visitTree(page.convert(latex, { end }));
}

// Without the two that hide errors, and one that needs a page to draw on.
const jupyterlab = require("mathjax-full/js/input/tex/AllPackages.js").AllPackages.filter(
  (name) => !["noerrors", "noundefined", "bussproofs"].includes(name),
);
const renderers = {
  KaTeX: (latex) =>
    katex.renderToString(latex, { displayMode: true, output: "mathml", strict: false }),
  "MathJax 3": mathjax("mathjax-full", []),
  "MathJax 3 with JupyterLab's extensions": mathjax("mathjax-full", jupyterlab),
  "MathJax 4": mathjax("@mathjax/src", []),
  "MathJax 4 with textmacros": mathjax("@mathjax/src", ["textmacros"]),
};

const entities = { amp: "&", lt: "<", gt: ">", quot: '"' };
// Other code points for the same marks.
const twins = { "\u00a0": " ", "∖": "\\", "∼": "~", "∣": "|", "ˋ": "`", "‵": "`", "’": "'" };

function visible(mathml) {
  return mathml
    .replace(/<(annotation|mphantom)\b.*?<\/\1>/gs, "")
    .replace(/\n */g, "")
    .replace(/<(?:"[^"]*"|[^>])*>/g, "")
    .replace(/&#x(\w+);|&(\w+);/g, (_, hex, name) => entities[name] ?? String.fromCodePoint(`0x${hex}`))
    .replace(/./gu, (character) => twins[character] ?? character);
}

// KaTeX sets an accent as a character of its own, and ℒ as L in another font.
const plain = (text) => text.normalize("NFKD").replace(/ ?[\u0300-\u036f]|[ˆˉˊ]/g, "");

console.warn = () => {}; // KaTeX warns of each character that it leaves to the browser's fonts
const cases = JSON.parse(require("fs").readFileSync(0, "utf8"));
let failures = 0;
for (const [name, render] of Object.entries(renderers)) {
  for (const { source, latex, shown } of cases) {
    try {
      const mathml = render(latex);
      if (/<mtext[^>]*>[^<]*\\/.test(mathml)) throw new Error("shows a command as text");
      if (shown !== undefined && plain(visible(mathml)) !== plain(shown)) {
        throw new Error(`shows ${visible(mathml)}`);
      }
    } catch (error) {
      console.error(`${name}, ${source}: ${error.message.slice(0, 200)}`);
      failures += 1;
    }
  }
}
console.log(`${cases.length} formulas, ${failures} failures`);
process.exitCode = failures ? 1 : 0;
