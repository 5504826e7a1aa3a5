// Runs every public static method of the classes named *Tests. An argument picks tests by part of their name.

using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

namespace Worldkeep.Tests
{
    internal static class Program
    {
        public static void Equal<T>(T actual, T expected) =>
            Check(EqualityComparer<T>.Default.Equals(actual, expected), $"expected\n  {expected}\nbut got\n  {actual}");

        public static void Check(bool holds, string otherwise)
        {
            if (!holds) throw new InvalidOperationException(otherwise);
        }

        public static string Throws<T>(Action action) where T : Exception
        {
            try
            {
                action();
            }
            catch (T error)
            {
                return error.Message;
            }
            throw new InvalidOperationException($"expected {typeof(T).Name}");
        }

        private static int Main(string[] filter)
        {
            MethodInfo[] tests = typeof(Program).Assembly.GetTypes()
                .Where(type => type.Name.EndsWith("Tests", StringComparison.Ordinal))
                .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
                .Where(test => filter.All(test.Name.Contains))
                .ToArray();
            int failed = 0;
            foreach (MethodInfo test in tests)
            {
                try
                {
                    test.Invoke(null, null);
                    Console.WriteLine($"ok {test.Name}");
                }
                catch (TargetInvocationException error)
                {
                    failed++;
                    Console.WriteLine($"FAILED {test.Name}: {error.InnerException}");
                }
            }
            Console.WriteLine($"{tests.Length - failed} passed, {failed} failed");
            return failed == 0 && tests.Length > 0 ? 0 : 1;
        }
    }
}
