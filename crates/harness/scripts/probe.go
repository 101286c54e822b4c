// The end of each file that has probes or switches. FILE stands for a number of its own.

var swemillSeenFILE swemillSync.Map

func swemillReachFILE(function int) {
	if _, seen := swemillSeenFILE.Load(function); seen {
		return
	}
	swemillSeenFILE.Store(function, nil)
	flags := swemillOS.O_CREATE | swemillOS.O_WRONLY | swemillOS.O_APPEND
	file, _ := swemillOS.OpenFile("/tmp/.reached", flags, 0666)
	file.WriteString(swemillStrconv.Itoa(function) + "\n")
	file.Close()
}

var swemillChoiceFILE = func() int {
	text, _ := swemillOS.ReadFile("/swemill/choice")
	choice, _ := swemillStrconv.Atoi(string(text))
	return choice
}()
