package window

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rickar/cal/v2"
	"github.com/rickar/cal/v2/de"

	"github.com/turndown-gitops/turndown/internal/text"
)

var regions = map[string][]*cal.Holiday{"DE": de.Holidays, "DE-BE": de.HolidaysBE}

func regionHolidays(code string) ([]*cal.Holiday, error) {
	if holidays, ok := regions[strings.ToUpper(code)]; ok {
		return holidays, nil
	}
	return nil, fmt.Errorf("unknown region%s", text.Suggest(code, slices.Sorted(maps.Keys(regions))))
}
