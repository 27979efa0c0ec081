package report

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/changeover-project/changeover/internal/lab/labtest"
)

// seen is what a browser makes of the page.
type seen struct {
	Verdicts []string
	Cause    string
	// Active counts the elements that could run or load anything, and Loaded what was.
	Active, Loaded int
	// PodLegs and FlagLegs name the leg under which each pod's bar starts, and each flag stands.
	PodLegs, FlagLegs []string
	Lanes             int
	Target            string
	DetailShown       bool
	ScrollsSideways   bool
}

const inspect = `(() => {
	const all = selector => [...document.querySelectorAll(selector)];
	const legUnder = element => {
		const x = element.getBoundingClientRect().left;
		return all('.leg').find(leg => x >= leg.getBoundingClientRect().left && x < leg.getBoundingClientRect().right).firstChild.textContent;
	};
	return {
		Verdicts: all('.verdicts strong').map(e => e.textContent),
		Cause: document.querySelector('.cause').textContent,
		Active: all('script, img, iframe, object').length,
		Loaded: performance.getEntriesByType('resource').length,
		PodLegs: all('.lane .bar').map(legUnder),
		FlagLegs: all('.flags a').map(legUnder),
		Lanes: all('#object-1 .lane').length,
		Target: document.querySelector(':target code').textContent,
		DetailShown: document.querySelector('#object-1 td').checkVisibility(),
		ScrollsSideways: document.documentElement.scrollWidth > document.documentElement.clientWidth,
	};
})()`

func TestThePageInChromium(t *testing.T) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(labtest.Program(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	dir := t.TempDir()
	if err := Save(dir, sample()); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	defer stopBrowser()
	ctx, closeTab := chromedp.NewContext(ctx)
	defer closeTab()

	want := seen{
		Verdicts: []string{"The upgrade works", "The rollback breaks"}, Cause: hostile,
		PodLegs: []string{"install", "upgrade"}, FlagLegs: []string{"rollback", "upgrade"}, Lanes: 2,
		Target: "left-behind", DetailShown: true,
	}
	for _, width := range []int64{1280, 400} {
		if err := chromedp.Do(ctx,
			chromedp.EmulateViewport(width, 900),
			chromedp.Navigate("file://"+filepath.Join(dir, "report.html")),
			chromedp.Click(chromedp.CSS("#object-1 .name")),
			chromedp.Click(chromedp.CSS("#object-2 .flags a")),
			chromedp.WaitVisible(chromedp.CSS("article:target")),
		); err != nil {
			t.Fatal(err)
		}
		got, err := chromedp.Run(ctx, chromedp.Evaluate[seen](inspect))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("at width %d: %v\ngot  %+v\nwant %+v", width, err, got, want)
		}
	}
}
