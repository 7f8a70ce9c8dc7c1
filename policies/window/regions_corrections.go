package window

import (
	"slices"
	"time"

	"github.com/rickar/cal/v2"
	"github.com/rickar/cal/v2/ar"
	"github.com/rickar/cal/v2/au"
	"github.com/rickar/cal/v2/br"
	"github.com/rickar/cal/v2/ca"
	"github.com/rickar/cal/v2/ch"
	"github.com/rickar/cal/v2/de"
	"github.com/rickar/cal/v2/dk"
	"github.com/rickar/cal/v2/is"
	"github.com/rickar/cal/v2/mx"
	"github.com/rickar/cal/v2/nl"
	"github.com/rickar/cal/v2/nz"
	"github.com/rickar/cal/v2/rs"
	"github.com/rickar/cal/v2/ru"
	"github.com/rickar/cal/v2/sk"
	"github.com/rickar/cal/v2/th"
	"github.com/rickar/cal/v2/ua"
	"github.com/rickar/cal/v2/za"
)

// corrections is where turndown departs from the library. A day is off only if it is a whole day off for the
// whole region, and a second source says so. TestServicesRegionsAgainstASecondSource compares the result with one,
// and docs/holiday-sources.md lists the days.
var corrections = map[string][]correction{
	"AR": {
		// The library's Good Friday is the Thursday, on which employers choose.
		change(func(h *cal.Holiday) { h.Offset = -2 }, ar.EasternsDay),
		change(substitutes(), ar.BelgranoDay),
		change(toNearestMonday, ar.GuemesDay, ar.SanMartinDay, ar.DiversityDay, ar.SovereigntyDay),
	},
	"AU-NSW": {add(au.AnzacDayActWa.Clone(&cal.Holiday{StartYear: 2026, EndYear: 2027}))},
	"AU-SA":  {change(substitutes(), au.AnzacDayNtQldSa)},
	// Employers choose.
	"BR": {drop(br.Carnaval, br.CorpusChristi)},
	// These bind only federal employers, or some provinces.
	"CA": {
		drop(ca.EasterMonday, ca.VictoriaDay, ca.CivicDay, ca.NationalDayForTruthAndReconciliation,
			ca.ThanksgivingDay, ca.RemembranceDay, ca.BoxingDay),
		change(substitutes(), ca.CanadaDay),
	},

	// The library gives a canton the days that only some of its communes keep, and lacks the cantons' own.
	"CH-AG": {drop(ch.Fronleichnam, ch.MariaHimmelfahrt, ch.Allerheiligen, ch.MariaEmpfangnis)},
	"CH-AI": {noThirdDayOfRest},
	"CH-AR": {noThirdDayOfRest},
	"CH-BL": {drop(ch.Fronleichnam, ch.MariaHimmelfahrt)},
	"CH-FR": {drop(ch.TagderArbeit, ch.Fronleichnam, ch.MariaHimmelfahrt, ch.Allerheiligen)},
	"CH-GE": {
		drop(ch.Fronleichnam),
		add(afterSeptemberSunday("Jeûne genevois", 1, 4), yearly("Restauration de la République", time.December, 31)), //nolint:misspell // French
	},
	"CH-GR": {drop(ch.HeiligeDreiKoenige, ch.Josefstag, ch.Fronleichnam, ch.MariaHimmelfahrt, ch.Allerheiligen, ch.MariaEmpfangnis)},
	"CH-JU": {add(yearly("Commémoration du plébiscite", time.June, 23))},
	"CH-LU": {drop(ch.Josefstag)},
	"CH-NE": {drop(ch.Fronleichnam), add(yearly("Instauration de la République", time.March, 1))},
	"CH-OW": {add(yearly("Bruder-Klausen-Fest", time.September, 25))},
	"CH-SO": {drop(ch.TagderArbeit, ch.Pfingstmontag, ch.Fronleichnam, ch.MariaHimmelfahrt, ch.Allerheiligen, ch.ZweiterWeihnachtsfeiertag)},
	"CH-TI": {add(yearly("Santi Pietro e Paolo", time.June, 29))},
	"CH-UR": {noThirdDayOfRest},
	"CH-VD": {add(afterSeptemberSunday("Lundi du Jeûne", 3, 1))},
	"CH-ZG": {
		drop(ch.Ostermontag, ch.Pfingstmontag, ch.ZweiterWeihnachtsfeiertag),
		add(ch.Fronleichnam, ch.MariaHimmelfahrt, ch.MariaEmpfangnis),
	},

	"DE-MV": {add(de.Frauentag.Clone(&cal.Holiday{StartYear: 2023}))},
	// Only some collective agreements give it.
	"DK": {drop(dk.Grundlovsdag)},
	// Their mornings are worked.
	"IS": {drop(is.Adfangadagur, is.Gamarsdagur)},
	"LU": {add(yearly("Europadag", time.May, 9).Clone(&cal.Holiday{StartYear: 2019}))},
	"MX": {
		change(substitutes(), mx.Holidays...),
		change(onMonday(1), mx.ConstitutionDay),
		change(onMonday(3), mx.BenitoJuarezDay),
	},
	// Collective agreements decide. Many give no Good Friday, and Liberation Day in every fifth year.
	"NL": {drop(nl.GoedeVrijdag), change(only(func(date time.Time) bool { return date.Year()%5 == 0 }), nl.BevrijdingsDag)},
	"NZ": {add(nz.Matariki.Clone(&cal.Holiday{StartYear: 2022, EndYear: 2052}))},
	"RS": {
		change(substitutes(cal.AltDay{Day: time.Sunday, Offset: 2}), rs.NovaGodina, rs.DanDrzavnosti, rs.PraznikRada),
		change(substitutes(cal.AltDay{Day: time.Sunday, Offset: 1}), rs.DrugiDanNoveGodine,
			rs.DrugiDanDrzavnosti, rs.DrugiDanPraznikaRada, rs.DanPrimirja),
	},
	// Each year's decree may put a substitute day anywhere.
	"RU": {change(substitutes(), ru.Holidays...), add(eachOf("Новогодние каникулы", time.January, 2, 3, 4, 5, 6, 8)...)},
	// Act 261/2025.
	"SK": {
		change(func(h *cal.Holiday) { h.EndYear = 2024 }, sk.Freedom),
		change(func(h *cal.Holiday) { h.Except = []int{2026} }, sk.Liberation, sk.LadyOfSorrows),
	},
	// Songkran has one substitute day, however much of it falls on a weekend.
	"TH": {change(substitutes(cal.AltDay{Day: time.Saturday, Offset: 2}), th.ThaiNewYear)},
	// Under martial law no holiday is a day off.
	"UA": {drop(ua.Holidays...)},
	// When Christmas is on a Sunday, the Tuesday is off only by proclamation.
	"ZA": {change(substitutes(cal.AltDay{Day: time.Sunday, Offset: 1}), za.GoodwillDay)},
}

// noThirdDayOfRest is for the cantons that work on St Stephen's Day when Christmas is next to a Sunday or Saturday.
var noThirdDayOfRest = change(only(func(date time.Time) bool {
	return date.Weekday() != time.Tuesday && date.Weekday() != time.Saturday
}), ch.ZweiterWeihnachtsfeiertag)

// A correction edits a region's own copy of the library's list. It knows a holiday by its name.
type correction func([]*cal.Holiday) []*cal.Holiday

func among(days []*cal.Holiday) func(*cal.Holiday) bool {
	return func(h *cal.Holiday) bool {
		return slices.ContainsFunc(days, func(other *cal.Holiday) bool { return other.Name == h.Name })
	}
}

func drop(days ...*cal.Holiday) correction {
	return func(list []*cal.Holiday) []*cal.Holiday { return slices.DeleteFunc(list, among(days)) }
}

func add(days ...*cal.Holiday) correction {
	return func(list []*cal.Holiday) []*cal.Holiday { return append(list, days...) }
}

func change(edit func(*cal.Holiday), days ...*cal.Holiday) correction {
	return func(list []*cal.Holiday) []*cal.Holiday {
		for i, holiday := range list {
			if among(days)(holiday) {
				list[i] = holiday.Clone(nil) // other regions share the original
				edit(list[i])
			}
		}
		return list
	}
}

// substitutes sets the days that are off as well when a holiday falls on a weekend.
func substitutes(days ...cal.AltDay) func(*cal.Holiday) {
	return func(h *cal.Holiday) { h.Observed = days }
}

func onMonday(nth int) func(*cal.Holiday) {
	return func(h *cal.Holiday) { h.Weekday, h.Offset, h.Func = time.Monday, nth, cal.CalcWeekdayOffset }
}

// toNearestMonday moves a holiday that falls from Tuesday to Friday. Its own date is then a working day.
func toNearestMonday(h *cal.Holiday) {
	shift := map[time.Weekday]int{time.Tuesday: -1, time.Wednesday: -2, time.Thursday: 4, time.Friday: 3}
	h.Observed = nil
	h.Func = func(h *cal.Holiday, year int) time.Time {
		date := cal.CalcDayOfMonth(h, year)
		return date.AddDate(0, 0, shift[date.Weekday()])
	}
}

// only keeps a holiday that has no substitute day in the years in which its date passes a test.
func only(keep func(date time.Time) bool) func(*cal.Holiday) {
	return func(h *cal.Holiday) {
		calculate := h.Func
		h.Func = func(h *cal.Holiday, year int) time.Time {
			if date := calculate(h, year); keep(date) {
				return date
			}
			return time.Time{}
		}
	}
}

func yearly(name string, month time.Month, day int) *cal.Holiday {
	return &cal.Holiday{Name: name, Month: month, Day: day, Func: cal.CalcDayOfMonth}
}

func eachOf(name string, month time.Month, days ...int) (list []*cal.Holiday) {
	for _, day := range days {
		list = append(list, yearly(name, month, day))
	}
	return list
}

func afterSeptemberSunday(name string, nth, days int) *cal.Holiday {
	return &cal.Holiday{Name: name, Month: time.September, Weekday: time.Sunday, Offset: nth, CalcOffset: days, Func: cal.CalcWeekdayOffset}
}
