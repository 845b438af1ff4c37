// How search results are ranked. With Sphinx's own scores most of them tie, and ties are put in
// alphabetical order, where the numbered notebooks come before any page of the manual.
var Scorer = {
  score: ([page, , , , score]) => (/^(docs|reference)\/(?!architecture|performance)/.test(page) ? score : score / 2),
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: {},
  objPrioDefault: 10, // a function whose name has every word comes before a page's heading
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
