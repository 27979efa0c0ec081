package finding

import "bytes"

// YAMLAdvice says what to do about text that does not parse. The parser's own words seldom name these causes.
func YAMLAdvice(text []byte) string {
	for _, slip := range []struct{ sign, advice string }{
		{"\n\t", "indent with spaces, not tabs"},
		{"\u00a0", "replace its no-break spaces, which come with text that is copied from a page"},
		{"```", "remove the Markdown fence around it"},
		{"{{", "mend the file, or render it first if it is a template"},
	} {
		if bytes.Contains(text, []byte(slip.sign)) {
			return slip.advice
		}
	}
	return "mend the file"
}
