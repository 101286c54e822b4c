using Xunit;

public class SumsTests
{
    [Fact]
    public void AddsTwo()
    {
        Assert.Equal(3, Sums.Add(1, 2));
    }

    [Fact]
    public void Halves()
    {
        Assert.Equal(1, Sums.Half(2));
    }
}
