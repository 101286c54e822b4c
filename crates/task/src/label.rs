//! What tasks can be filtered by.

crate::named_enum! {
    /// Something that a user may want to filter a task by.
    Label {
        /// Some failing tests could not be removed from the start tree.
        TestsVisible = "tests_visible",
        /// Some hidden tests belong in a file that the fix changes.
        TestsInSolutionFile = "tests_in_solution_file",
        /// A dependency or the toolchain holds a copy of the fixed code.
        AnswerInDependency = "answer_in_dependency",
        /// The judges find the statement clear.
        Clear = "clear",
        /// They do not, or did not answer.
        Unclear = "unclear",
        /// It is clear, and has none of B1 to B11.
        Clean = "A",
        /// A right fix can fail tests.
        NarrowTests = "B1",
        /// The tests need names that the fix introduces and only the interface section gives.
        HiddenNames = "B2",
        /// Needed facts are behind a URL.
        BehindUrl = "B3",
        Ambiguous = "B4",
        /// The fix has changes that the tests do not need, in files of their own.
        UnrelatedChanges = "B5",
        /// It needs knowledge that is in neither statement nor repository.
        OutsideKnowledge = "B6",
        /// Tests sit inside the solution's files.
        InlineTests = "B7",
        NeedsImage = "B8",
        NotEnglish = "B9",
        /// The hidden tests change only data.
        OnlyFixtures = "B10",
        SeveralIssues = "B11",
        /// The tests pass with a part of the fix left out.
        WeakTests = "weak_tests",
        /// The statement, or the text that it was made from, overlaps with the fix.
        SolutionLeak = "solution_leak",
        /// The issue may have been edited since the fix.
        UncheckedEdits = "unchecked_edits",
        /// The repository's suite was too slow, and only a part of it is run.
        PartOfSuite = "part_of_suite",
        /// An earlier version made it, and it has yet to get today's held-out checks and decoys.
        OldChecks = "old_checks",
    }
}

impl Label {
    /// B1 to B11.
    pub const DEFECTS: [Self; 11] = [
        Self::NarrowTests,
        Self::HiddenNames,
        Self::BehindUrl,
        Self::Ambiguous,
        Self::UnrelatedChanges,
        Self::OutsideKnowledge,
        Self::InlineTests,
        Self::NeedsImage,
        Self::NotEnglish,
        Self::OnlyFixtures,
        Self::SeveralIssues,
    ];

    /// Whether it says that an agent can read the answer.
    pub fn is_leak(self) -> bool {
        matches!(self, Self::AnswerInDependency | Self::SolutionLeak)
    }

    pub fn is_defect(self) -> bool {
        Self::DEFECTS.contains(&self)
    }
}
