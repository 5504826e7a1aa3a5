// Shows the world of examples/circles. Generate its bindings into the project first:
//
//     worldkeep generate --lang csharp --namespace Circles --out GAME/Assets/Generated examples/circles

using System.Collections.Generic;
using System.IO;
using UnityEngine;
using Worldkeep;

namespace Circles
{
    public sealed class CircleViewer : MonoBehaviour
    {
        public string address = "127.0.0.1:7700";
        public string worldName = "circles";

        private readonly Dictionary<uint, GameObject> spheres = new Dictionary<uint, GameObject>();
        private World world;

        private void Start()
        {
            var store = new FileTokenStore(Path.Combine(Application.persistentDataPath, "token"));
            world = new World(new ClientOptions(address, worldName) { TokenStore = store });
            world.Error += error => Debug.LogError(error);
            world.Rejected += reason => Debug.LogError(reason);
            world.Tables.Circle.Inserted += circle =>
            {
                spheres[circle.Id] = GameObject.CreatePrimitive(PrimitiveType.Sphere);
                spheres[circle.Id].transform.localScale = Vector3.one * (2 * circle.Radius);
            };
            world.Tables.Circle.Deleted += circle =>
            {
                Destroy(spheres[circle.Id]);
                spheres.Remove(circle.Id);
            };
            world.Subscribe(Query.Area(world.Tables.Circle, Focus.Point(512, 512), 750, 750));
            world.Calls.AddCircles(100).Then(result => Debug.Log(result));
        }

        private void Update()
        {
            world.Poll();
            foreach (Circle circle in world.Tables.Circle.Interpolated)
            {
                spheres[circle.Id].transform.position = new Vector3(circle.X, circle.Y, 0);
            }
        }

        private void OnDestroy() => world?.Dispose();
    }
}
