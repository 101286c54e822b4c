require "sums"

RSpec.describe Sums do
  it "adds two" do
    expect(add(1, 2)).to eq(3)
  end
end

class SumsTest < Minitest::Test
  def test_halves
    assert_equal 1, half(2)
  end
end
