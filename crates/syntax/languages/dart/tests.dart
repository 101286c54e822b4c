import 'package:test/test.dart';

void main() {
  group('sums', () {
    test('adds two', () {
      expect(add(1, 2), 3);
    });

    test('halves', () {
      expect(half(2), 1);
    });
  });
}
