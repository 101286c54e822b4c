using Test

@testset "sums" begin
    @testset "adds two" begin
        @test add(1, 2) == 3
    end

    @testset "halves" begin
        @test half(2) == 1
    end
end
